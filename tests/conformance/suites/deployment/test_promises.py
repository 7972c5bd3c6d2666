"""The levels of the deployment checks, and what they cite."""

from fnmatch import filter as matching

from hermes_testkit.conformance.suites.deployment.checks import suite_for
from hermes_testkit.conformance.suites.deployment.checks.promises import PROMISES

CHECKS = [
    check
    for environment in ("process", "docker", "kubernetes", "postgres")
    for check in suite_for(environment).checks.values()
]


def test_each_promise_names_checks_that_exist_and_that_no_other_names():
    ids = {check.id for check in CHECKS}
    named = {pattern: matching(ids, pattern) for patterns in PROMISES.values() for pattern in patterns}
    assert [pattern for pattern, found in named.items() if not found] == []
    assert sum(map(len, named.values())) == len({check.id for check in CHECKS if check.level == "must"})


def test_a_level_is_that_of_the_promise_whether_or_not_edith_keeps_it():
    def levels(id):
        return {check.level for check in CHECKS if check.id == id}

    for id in ("runtime.restart.identity", "runtime.patch.replaces", "runtime.failed-start.deletable"):
        assert levels(id) == {"must"}
    # EDITH meets the first, and its docs disclaim the second.
    assert levels("docker.restart-policy") == levels("postgres.plane-restart.job") == {"should"}
