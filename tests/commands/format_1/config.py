from praviC_jax.commands.config import default_config


def get_config():
    config = default_config()
    config.network.update(name="X3D", width=0.5, depth=1.0, stages=(1,), hidden=16, dropout=0.0)
    config.preprocessing.size = 8
    config.data.frames = 4
    config.train.update(epochs=2, batch_size=4, learning_rate=0.03, validate_every=0)
    return config
