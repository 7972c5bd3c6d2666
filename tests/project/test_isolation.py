"""The lab's components refuse to start on the machine's own network."""

import pytest

from lab import LabError, cluster, engine, hermes, images


@pytest.mark.parametrize(
    "start",
    [hermes.running, engine.running, lambda: cluster.running(images.ARCHIVE)],
    ids=["hermes", "docker", "kubernetes"],
)
def test_a_copied_marker_is_no_isolation(start, monkeypatch):
    for marker in ("HERMES_TESTKIT_NETNS", "HERMES_TESTKIT_SANDBOX"):
        monkeypatch.setenv(marker, "net:[1]")
    with pytest.raises(LabError, match="runs only in"), start():
        pass
