import pytest

from runner import RunnerError, api


@pytest.fixture
def jobs():
    return lambda *words, dirs=(): api.plan(words, dirs).jobs


@pytest.fixture
def refusal():
    def refusal(*words):
        with pytest.raises(RunnerError) as caught:
            api.plan(words)
        return str(caught.value)

    return refusal
