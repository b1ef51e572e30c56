"""`jax.jit` without optimisation, for networks so small that compiling them takes far longer than running them."""

import functools

import jax

_OPTIONS = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    _OPTIONS["xla_cpu_use_fusion_emitters"] = False

jit = functools.partial(jax.jit, compiler_options=_OPTIONS)
