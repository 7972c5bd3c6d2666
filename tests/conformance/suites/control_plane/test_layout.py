"""A check's id leads to its file."""

from hermes_testkit.conformance.suites.contract_suite import load_suite


def test_a_word_of_each_id_begins_the_name_of_its_file_or_folder():
    homes = {
        check.id: getattr(check.body, "func", check.body).__module__.partition(".suites.")[2].split(".")[1]
        for check in load_suite().checks.values()
        if check.body
    }
    lost = [id for id, home in homes.items() if not home.startswith(tuple(id.split(".")[:2]))]
    assert lost == []
