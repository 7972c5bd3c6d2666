"""A stored scenario keeps loading, even with a typo that a control would refuse."""

import pytest

from hermes_testkit.contracts import InputError
from hermes_testkit.mocks import HermesMock


def test_a_typo_warns_in_a_scenario_and_is_refused_afterwards(tmp_path, caplog):
    (file := tmp_path / "scenario.yaml").write_text(
        "steps:\n- fault: {target: getInstance, status: 503, match: {instance_id: x}}\n"
    )
    with HermesMock(scenario=file) as mock:
        assert "step 1 (fault)" in caplog.text and "did you mean instanceId" in caplog.text
        with pytest.raises(InputError, match="did you mean instanceId"):
            mock.fault("getInstance", status=503, match={"instance_id": "x"})
