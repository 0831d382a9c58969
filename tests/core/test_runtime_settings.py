import pytest

from runner import api
from runner.core.errors import SettingError
from runner.core.settings import Runtime


@pytest.mark.parametrize(
    "word",
    [
        "torch",
        "onnxruntime==1.30.0",
        "onnxruntime-gpu[cuda, cudnn] >=1.22, <1.27",
        "onnxruntime-rocm==1.22.2.*",
        "torch==2.4.0+cu121",
        "numpy<2; python_version < '3.13'",
        "onnxruntime @ https://example.invalid/onnxruntime-1.0-py3-none-any.whl",
        "/my builds/onnxruntime-1.0-py3-none-any.whl",
    ],
)
def test_requirements_are_taken_as_pip_spells_them(word):
    assert Runtime(packages=(word,)).packages == (word,)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"packages": ("numpy", "--pre")}, r"packages\[1\] is the option '--pre'"),
        ({"packages": ("onnxruntime=1.30",)}, "like onnxruntime==1.30.0"),
        ({"packages": ("numpy onnxruntime",)}, "not a requirement"),
        ({"packages": ("<2",)}, "not a requirement"),
        ({"packages": ("",)}, "not a requirement"),
        ({"packages": ("mine-1.0-py3-none-any.whl",)}, "absolute path"),
        ({"packages": ("./source",)}, "absolute path"),
        ({"packages": ("mine @ file:///source",)}, "absolute path"),
        ({"python_version": "/usr/bin/python3"}, "use runtime.python"),
        ({"python_version": "311"}, "such as 3.11"),
        ({"python": ""}, "python is empty"),
    ],
)
def test_a_malformed_runtime_is_refused_with_its_cure(settings, said):
    with pytest.raises(SettingError, match=said):
        Runtime(**settings)


@pytest.mark.parametrize("other", ["runtime=cuda", "runtime.python_version=3.12"])
def test_an_interpreter_is_not_combined_with_a_recipe_for_one(other):
    with pytest.raises(SettingError, match=r"runtime\.python can't be combined"):
        api.plan([other, "runtime.python=/x/python"])


def test_choosing_current_is_choosing_nothing():
    assert api.plan("runtime=current").jobs[0].runtime == Runtime()
