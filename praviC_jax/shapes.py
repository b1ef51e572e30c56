"""Shape annotations in jaxtyping's notation, such as `Float[Array, "time batch classes"]`, that cost no import.

time      input frames           steps     predictions, one per stride
batch     clips or streams       classes   logits
size      a frame's side         channels  of a feature map, always the last axis
"""

from typing import Annotated as Bool
from typing import Annotated as Float
from typing import Annotated as Int
from typing import Annotated as Key
from typing import Annotated as Shaped
from typing import Annotated as UInt8

from jax import Array
from jax.typing import ArrayLike

__all__ = ["Array", "ArrayLike", "Bool", "Float", "Int", "Key", "Shaped", "UInt8"]
