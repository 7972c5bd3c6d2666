"""A story for each stateful method that the pinned catalog lacks, by the release that has it."""

from tests.mocks.gateway.stories import Story
from tests.mocks.gateway.stories_sessions import CREATE, LIST, TALKED, after_a_turn, live, say

ENSURE, RESET = ("onboarding.ensure_setup_profile", {}), ("onboarding.reset_setup_profile", {})
START, STATE = ("onboarding.start", {}), ("onboarding.state", {})
SKIP = ("onboarding.skip", {"session_id": "$onboarding.start.session_id"})
BRANCH_STORED = ("session.branch_stored", {"parent_session_id": "$session.create.stored_session_id"})
CONSENT = Story(cause=("shared_metrics.set", {"enabled": True}), probe=("shared_metrics.status", {}))

STORIES = {
    "hermes-0.21.5": {
        "onboarding.ensure_setup_profile": Story(cause=ENSURE, probe=("profiles.list", {})),
        "onboarding.reset_setup_profile": Story(
            given=[ENSURE, ("session.create", {"profile": "hermes-setup"}), say("Hello")],
            cause=RESET,
            probe=("session.list", {"profile": "hermes-setup"}),
        ),
        "session.branch_stored": Story(given=[CREATE], cause=say("Hello"), probe=BRANCH_STORED),
        "session.branch_whole": after_a_turn(live("session.branch_whole")),
    },
    "hermes-0.22.2": {
        "onboarding.set_run": Story(cause=("onboarding.set_run", {"run": False}), probe=STATE),
        "onboarding.skip": Story(given=[START], cause=SKIP, probe=STATE),
        "onboarding.start": Story(cause=START, probe=LIST),
        "onboarding.state": Story(cause=START, probe=STATE),
        "session.archive": Story(given=TALKED, cause=live("session.archive"), probe=LIST),
        "shared_metrics.set": CONSENT,
        "shared_metrics.status": CONSENT,
    },
}
