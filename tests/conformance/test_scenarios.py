import pytest

from tests.conformance.suites import runner, suites


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    with runner(tmp_path_factory.mktemp("user")) as attempt:
        yield attempt


@pytest.mark.parametrize("run", [run for runs in suites().values() for run in runs], ids=str)
def test_the_official_scenario_ends_as_documented(attempt, run):
    passed, report = attempt(run)
    assert passed == run.should_pass, report
