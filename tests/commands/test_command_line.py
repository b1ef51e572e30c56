import pytest

from praviC_jax.commands.config import default_config, override
from praviC_jax.main import main


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--config=configs/none.py"], "There is no config configs/none.py"),
        (["--config=notes.txt"], "not a config"),
        (["--config=empty.py"], "no get_config"),
        (["--config=configs/ucf101.py:c3d"], "no variant 'c3d'"),
        (["--mode=fit"], "invalid choice"),
        (["--sorce=a.mp4"], "no option --sorce"),
        (["clip.mp4"], "--source=FILE"),
        (["--config.train.epoch=3"], "Did you mean train.epochs?"),
        (["--config.train.epochs=many"], "train.epochs takes a value of type int"),
        (["--config.train.epochs=None"], "train.epochs takes a value of type int"),
        (["--config.train.lam=2"], "train.lam must be from 0 to 1"),
        (["--config.train.learning_rate=nan"], "train.learning_rate"),
        (["--config=configs/kinetics_x3d.py", "--config.data.root=missing"], "missing does not exist"),
        (["--config=configs/grid_digits.py", "--config.data.root=missing.csv"], "missing.csv does not exist"),
        (["--mode=train"], "No data was given"),
        (["--mode=export"], "There is no model in"),
        (["--model=missing", "--source=a.mp4"], "no model folder at missing"),
        (["--model=notes.txt", "--mode=export"], "not a model folder"),
        (["--workdir=notes.txt", "--mode=train"], "is a file"),
        (["--mode=train", "--processes=2"], "--coordinator"),
    ],
)
def test_bad_input_gets_one_line(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch(), (tmp_path / "empty.py").touch()
    assert main(flags) == 1
    out, err = capsys.readouterr()
    assert not out and err.count("\n") == 1 and cause in err
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("network.width=wide", "width must be a value like 2.0"),
        ("network.stages=3", "stages must be a value like"),
        ("network.widht=2", "no setting widht"),
        ("preprocessing.mask=top", "mask box"),
        ("preprocessing.mean=a,b,c", "must hold numbers"),
    ],
)
def test_a_bad_model_setting_is_named(setting, cause, small_run, tmp_path, capsys):
    assert main([small_run[1], f"--config.{setting}", f"--workdir={tmp_path}"]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_help_lists_a_shipped_configs_settings_from_any_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["--config=configs/kinetics_x3d.py", "--help"]) == 0
    assert "--config.weights=x3d_m" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("data.positive", "007", "007"),
        ("data.flip", "false", False),
        ("train.lam", "1", 1.0),
        ("sweep.seeds", "3", (3,)),
        ("sweep.lambdas", "1,0.5", (1, 0.5)),
        ("preprocessing.mask", "[[0,0,1,.1]]", ((0, 0, 1, 0.1),)),
        ("network.width", "2", 2),
        ("network.temporal", "offline", "offline"),
    ],
)
def test_a_flag_takes_its_settings_type(name, text, value):
    config = default_config()
    override(config, name, text)
    assert repr(config[name]) == repr(value)
