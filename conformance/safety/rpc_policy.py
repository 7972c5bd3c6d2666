"""The safety model for native calls. Whatever is not known to be safe is held back."""

import re
from collections.abc import Iterator
from typing import Any

from ...contracts import UNLABELLED, Contracts, Method
from ..engine.check import Excluded
from ..engine.options import DISPOSABLE
from .fields import KEPT_ON, dig, is_fuzzable_param, leaves
from .guard import Guard, RuntimeTrust, Unsafe
from .track_rpc import OBJECT, SESSION, removal

PROBE_KEY = "hermes_testkit_probe"
PROBE = {PROBE_KEY: True}
HEARTBEAT = "gateway.ping"  # not in the catalog

# The label by which `cleanup` finds a session from the run id alone.
TITLES = {
    "session.create": "title",
    "session.title": "title",
    "session.branch": "name",
    "session.branch_whole": "name",
}
TRANSCRIPTS = "session.foreign."
_READABLE_SETTINGS = (
    *("approval_mode", "approvals.mode", "busy", "density", "details_mode", "focus", "indicator", "mouse"),
    *("personality", "reasoning", "skin", "statusbar", "theme", "thinking_mode", "fast", "project"),
)
_UPLOADS = ("image.attach_bytes",)
# These replace or end what belongs to the gateway's users, or give away their money or logs.
_IRREVERSIBLE = (
    *("bot_relay.outbox.drain", "bot_relay.roster.sync", "free_tier.ack_notice", "pet.disable", "pet.scale"),
    *("process.stop", "profiles.remember_onboarding", "projects.record_repos", "projects.set_active"),
    *("reload.mcp", "diagnostics.share_nous", "billing.auto_reload"),
    *("billing.charge", "subscription.change", "subscription.resume", "subscription.upgrade"),
    *("free_tier.provision", "voice.record", "wake.pause", "wake.resume", "wake.start", "wake.stop"),
    *("free_tier.claim_nudge", "free_tier.challenge_result", "onboarding.set_run", "onboarding.start"),
    *("onboarding.ensure_setup_profile", "onboarding.reset_setup_profile", "shared_metrics.set"),
    *("connectors.accounts.remove", "connectors.accounts.rename", "connectors.policy.set", "display.install"),
    *("display.stop", "display.switchSandboxImage", "display.lease.acquire", "display.lease.release"),
)
# These put a file into Hermes's home that no method removes.
_FILING = ("file.attach", "image.attach_bytes", "paste.collapse", "session.save", "spawn_tree.save")
# After these, Hermes can no longer disband the room.
_LASTING = ("groups.demote", "groups.send")
_SESSION_IDS = ("session_id", "session_key", "parent_session_id")
# A row id names a message only within the call's session.
_IDS = re.compile(r"(?!.*row_id$)(.+_)?id|session_key")


class RpcPolicy:
    """What may be sent to one gateway."""

    def __init__(self, guard: Guard, contracts: Contracts, trust: RuntimeTrust) -> None:
        self.guard = guard
        self.ledger = guard.ledger
        self.contracts = contracts
        self.trust = trust
        self.may_probe = False  # until a no-op with an unknown key has been refused
        self.own: set[str] = set()  # what the gateway has named for the run: live ids, requests, flows
        self._invented = re.compile(rf"[\w.-]*{self.ledger.run_id}[\w.-]*")

    @property
    def is_disposable(self) -> bool:
        """Whether the user has said that nothing on the target need be kept."""
        return self.guard.options.allow >= DISPOSABLE

    def allows(self, effect: str) -> bool:
        return self.guard.allows(effect, self.trust)

    def require(self, effect: str) -> None:
        self.guard.require(effect, "the method", self.trust)

    def may_run(self, name: str) -> bool:
        try:
            self.admit_method(name)
        except Excluded:
            return False
        return True

    def admit_method(self, name: str) -> None:
        """Raise `Excluded` unless the method may run, with suitable params."""
        if name == HEARTBEAT or self._invented.fullmatch(name):
            return
        if name.startswith(TRANSCRIPTS) and not self.trust.double:
            raise Unsafe("it reads other agents' transcripts")
        method = self.contracts.methods.get(name)
        self.require(UNLABELLED if method is None else "write" if name in _UPLOADS else method.effect)
        if method and method.calls_model:
            self.require("model")
        if name in _LASTING and not self.trust.private:
            raise Unsafe("it would leave a room that cannot be removed")
        if name in (*_IRREVERSIBLE, *_FILING) and not (self.trust.private or self.is_disposable):
            raise Excluded("what the method does cannot be undone", "--disposable")

    def admit_probe(self, name: str) -> None:
        method = self.contracts.methods.get(name)
        if method is None or not method.params.closed:
            raise Unsafe("a probe of a method that takes any key")
        if not self.may_probe:
            raise Unsafe("a probe of a gateway that has not been seen to refuse an unknown key")

    def admit(self, name: str, params: Any) -> None:
        """Raise `Excluded` unless this call may be sent."""
        if params == PROBE and not self.is_noop(name):
            return self.admit_probe(name)
        if self._removes_our_own(name, params) or self._hides_our_own(name, params):
            return
        self.admit_method(name)
        if not isinstance(params, dict):
            if not self.is_noop(name):
                raise Unsafe("params that are no object, for a method that does something")
            return
        if name == "config.get" and not self._is_readable(params.get("key")):
            raise Unsafe("config.get of a key that may hold secrets")
        if name in KEPT_ON and not (params.get(KEPT_ON[name]) or self.trust.private):
            raise Unsafe(f"{name} without {KEPT_ON[name]}, which would leave a folder")
        title = params.get(TITLES.get(name, ""))
        if (title is not None or name == "session.create") and self.ledger.run_id not in repr(title):
            raise Unsafe("a session whose title lacks the run id")
        method = self.contracts.methods.get(name)
        acts_on_session = method and method.needs_session and method.effect != "read"
        if acts_on_session and not (self.trust.private or any(map(params.get, _SESSION_IDS))):
            raise Unsafe("a change that names no session, and so could reach any")
        for field, value in params.items():
            if not (method and is_fuzzable_param(method, field)):
                self._admit_field(method, field, value)

    def admit_frame(self, frame: Any) -> None:
        """As `admit`, for a whole frame, which may be a batch or malformed."""
        for member in frame if isinstance(frame, list) else [frame]:
            if isinstance(member, list):
                self.admit_frame(member)
            elif isinstance(member, dict) and "method" in member:
                for name in filter(None, leaves(member["method"])):
                    if isinstance(name, str):
                        self.admit(name, member.get("params", {}))
            elif isinstance(member, dict) and ("result" in member or "error" in member):
                self._admit_response(member)

    def admit_garbage(self, text: str) -> None:
        """Text that is not JSON to us may still be a call to a more lenient parser."""
        named = {*re.findall(r"[\w.]+", text)} & self.contracts.methods.keys()
        if "\\" in text or not all(map(self.is_noop, named)):
            raise Unsafe("malformed text that could name a method that does something")

    def is_noop(self, name: str) -> bool:
        """Whether a method only reads, and has no field that could say what."""
        method = self.contracts.methods.get(name)
        if method is None:
            return name == HEARTBEAT or bool(self._invented.fullmatch(name))
        return self.may_run(name) and method.effect == "read" and {*method.params.properties} <= {"profile"}

    def is_own(self, value: Any) -> bool:
        """Whether a value names one of the run's objects, or was made up by the run."""
        if not isinstance(value, str):
            return False
        return value in self.own or self.ledger.owns(value) or bool(self._invented.fullmatch(value))

    def _removes_our_own(self, name: str, params: Any) -> bool:
        if name == "session.delete" and self.ledger.owns(id := dig(params, "session_id")):
            return params == {"session_id": id}
        entries = filter(None, (self.ledger.get(leaf, OBJECT) for leaf in leaves(params)))
        return any((name, params) in removal(entry) for entry in entries)

    def _hides_our_own(self, name: str, params: Any) -> bool:
        """Only on a gateway that refuses unknown keys, which is the one that the labels describe."""
        id = dig(params, "session_id")
        is_ours = self.may_probe and isinstance(id, str) and (id in self.own or self.ledger.owns(id, SESSION))
        return name == "session.set_hidden" and is_ours and params.keys() <= {"session_id", "hidden"}

    def _is_readable(self, key: Any) -> bool:
        return all(leaf in _READABLE_SETTINGS or self.is_own(leaf) for leaf in leaves(key))

    def _admit_field(self, method: Method | None, field: str, value: Any) -> None:
        names_object = _IDS.fullmatch(field) and not self.trust.double
        if names_object and isinstance(value, bool):
            raise Unsafe(f"a {field} that is not the run's own")
        choices = [*_choices(method.params.properties.get(field))] if method else []
        for leaf in leaves(value):
            if self.is_own(leaf):
                continue
            if names_object and not self.trust.private:
                raise Unsafe(f"a {field} that is not the run's own")
            if not (names_object or leaf in choices or self.guard.is_allowed_literal(leaf)):
                raise Unsafe(f"a value in {field} that no check has allowed")

    def _admit_response(self, frame: dict[str, Any]) -> None:
        if not (self.is_own(frame.get("id")) or self.trust.private):
            raise Unsafe("an answer to a request of a session that is not the run's own")
        if dig(frame, "result", "choice") == "always":
            self.require("write")  # it edits the permanent allowlist


def _choices(node: Any) -> Iterator[Any]:
    """The members of an enum, which the catalog itself allows."""
    if isinstance(node, dict):
        yield from node.get("enum", ())
        for branch in node.get("anyOf", ()):
            yield from _choices(branch)
