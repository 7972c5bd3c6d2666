"""The safety model applied to one HTTP request, before it is sent."""

import re
from typing import Any

from ...contracts import UNLABELLED, Contracts
from .fields import CEILINGS, OPEN_MAPS, REFERENCES, dig, leaves, sensitive_fields
from .guard import DOUBLE, ELSEWHERE, Guard, RuntimeTrust, Unsafe
from .operation_call import DELETED_KIND, INSTANCE_MAKERS, OperationRequest, is_marked, runtime_facts
from .quota import Quota

_TRANSCRIPTS = {"getTurn", "streamSessionEvents"}
_MARKED = INSTANCE_MAKERS | {"createPool", "createImageRecipe", "createToolBundle", "createMcpServer"}
_MARKED |= {"replaceToolBundle", "replaceMcpServer"}
_LABELS = {"createSession": "title", "createProfile": "name"}
_NOT_ON_BORROWED = {"updateInstance", "deleteInstance", "changeInstanceState"}
_OWN_PROFILE_ONLY = {"updateProfile", "deleteProfile", "disconnectAuthProvider", "removeProviderAccount"}


class HttpPolicy:
    """Decides what may be sent to a control plane."""

    def __init__(self, guard: Guard, contracts: Contracts) -> None:
        self.guard = guard
        self.ledger = guard.ledger
        self.contracts = contracts
        self.quota = Quota(guard)

    def admit(self, call: OperationRequest) -> int:
        """Raise `Excluded` unless the request may be sent. Returns how many runtimes it would start."""
        operation, guard = call.operation, self.guard
        if operation.method == "GET" and operation.effect == "read":
            if operation.id in _TRANSCRIPTS and not guard.may_name(call.ids["sessionId"], "session"):
                raise Unsafe(f"{operation.id} would read a conversation that is not the run's")
            return 0
        self._check_path(call)
        kind = DELETED_KIND.get(operation.id)
        if kind and self.ledger.owns(call.ids[f"{kind}Id"], kind) and call.body is None:
            return 0
        if not call.vetted:
            self._check_fields(call)
        if operation.effect != UNLABELLED and self._names_nothing(call):
            return 0
        if call.junk:
            guard.require("junk", f"an invalid body for {operation.id}", who=call.who)
        elif operation.id in _MARKED and not is_marked(call.body, self.ledger.run_id):
            raise Unsafe(f"the body of {operation.id} has the run id in no name or label")
        for effect, trust in self._effects(call):
            guard.require(effect, operation.id, trust)
        self._check_label(call)
        return self.quota.admit(call)

    def admit_unlisted(self, method: str, path: str) -> None:
        """Raise `Excluded` unless a request that is no operation may be sent."""
        if "/." in path:
            raise Unsafe("the path could be read as a step to another one")
        if method in ("GET", "HEAD", "OPTIONS"):
            session = re.search("/sessions/([^/]+)/", path)
            if session and not self.guard.may_name(session[1], "session"):
                raise Unsafe("it would read a conversation that is not the run's")
        elif not self.guard.is_invented("/".join(path.split("/")[:4])):
            raise Unsafe(f"{method} outside the contracts, on a path whose first id is not made up")

    def _check_path(self, call: OperationRequest) -> None:
        name, guard = call.operation.id, self.guard
        for parameter, id in call.ids.items():
            kind = parameter.removesuffix("Id")
            if id.strip(".") == "" or "/." in id:
                raise Unsafe(f"the {parameter} of {name} could be read as a step to another path")
            if parameter in ("action", "providerId", "accountIndex") or guard.may_name(id, kind):
                continue
            borrowed = kind == "instance" and id == guard.options.instance and name not in _NOT_ON_BORROWED
            if not borrowed and (kind != "profile" or name in _OWN_PROFILE_ONLY):
                raise Unsafe(f"{name} would act on a {parameter} that is not the run's")

    def _check_fields(self, call: OperationRequest) -> None:
        name, guard = call.operation.id, self.guard
        for field, value in sensitive_fields(call.body):
            if field == "image" and isinstance(value, dict):  # a choice of image, with fields of its own
                self._check_fields(OperationRequest(call.operation, call.ids, value))
            elif field in REFERENCES:
                if not all(self._may_refer(call, REFERENCES[field], leaf) for leaf in leaves(value)):
                    raise Unsafe(f"{name} refers to a {field} that is not the run's")
            elif not all(map(guard.is_allowed_literal, leaves(value))):
                raise Unsafe(f"{name} has a value in {field} that no check has allowed")
            elif field in OPEN_MAPS and not guard.has_allowed_keys(value):
                raise Unsafe(f"{name} has a key in {field} that no check has allowed")
        for field, ceiling in CEILINGS.items():
            size = dig(call.body, field)
            small = size <= ceiling if isinstance(size, int | float) else False
            if not small and not all(isinstance(x, str) and not _is_number(x) for x in leaves(size)):
                raise Unsafe(f"{name} asks for a {field} above {ceiling}")

    def _check_label(self, call: OperationRequest) -> None:
        """In a runtime that outlives the run, `cleanup` knows the run's objects only by their labels."""
        field = _LABELS.get(call.operation.id)
        if field is None or call.junk or self.guard.trust_in(call.ids["instanceId"]).private:
            return
        label = dig(call.body, field)
        makes_none = (field, label) == ("name", "default") or dig(call.body, "resumeNativeSessionId")
        if not makes_none and self.ledger.run_id not in str(label):
            raise Unsafe(f"{call.operation.id} on a shared runtime, with no run id in its {field}")

    def _may_refer(self, call: OperationRequest, kind: str, id: Any) -> bool:
        if not isinstance(id, str) or not id:
            return str(id) not in self.guard.foreign
        if kind == "profile" or (kind == "session" and call.operation.id == "actOnMcpServer"):
            return True  # a profile is judged by its instance, and this session is an OAuth flow
        return self.guard.may_name(id, kind) or (kind == "instance" and id == self.guard.options.instance)

    def _names_nothing(self, call: OperationRequest) -> bool:
        """Whether every object in the path is made up, so that there is nothing to act on."""
        ids = [id for name, id in call.ids.items() if name.endswith("Id") and name != "providerId"]
        if call.operation.id in ("createToolBinding", "executeToolCall") and not call.junk:
            ids = [dig(call.body, "scope", "instanceId") or dig(call.body, "target", "instanceId")]
        is_plain = call.operation.id != "invokeHermesRpc" and dig(call.body, "runtime") is None
        return (
            is_plain and bool(ids) and all(isinstance(id, str) and self.guard.is_invented(id) for id in ids)
        )

    def _effects(self, call: OperationRequest) -> list[tuple[str, RuntimeTrust]]:
        """Each effect that the request has, and where."""
        name, body, guard = call.operation.id, call.body, self.guard
        instance = call.ids.get("instanceId") or dig(body, "scope", "instanceId")
        instance = instance or dig(body, "target", "instanceId")
        profile = self.ledger.get(call.ids.get("profileId"), "profile")
        if profile and isinstance(instance, str) and guard.is_invented(instance):
            instance = profile.path.get("instanceId")  # the only runtime that a lax server could reach
        trust = guard.trust_in(instance) if isinstance(instance, str) else ELSEWHERE
        effects = [(call.operation.effect, trust)]
        if name == "invokeHermesRpc":
            return [] if call.vetted else [(self._native_effect(call, trust), trust)]
        if name == "actOnMcpServer":
            return [self._far_end(call.ids["serverId"], "server")]
        if name == "createToolBinding" and not trust.double:
            effects.append(self._far_end(dig(body, "bundleId"), "bundle"))
        elif name == "executeToolCall":
            bound = [entry for entry in self.ledger.alive("binding") if entry.facts["instance"] == instance]
            if self.ledger.owns(instance, "instance"):
                return [self._far_end(entry.facts["bundle"], "bundle") for entry in bound]
        elif name in ("actOnSession", "actOnTurn") and dig(body, "type") in ("compress", "steer"):
            effects.append(("model", trust))
        elif name == "acquireInstanceLease" and dig(body, "profile", "name") is not None:
            pool = self.ledger.get(call.ids["poolId"], "pool")
            effects.append(("write", guard.trust_from(pool.facts if pool else {})))
        if dig(body, "image", "build") is not None:
            effects.append(("write", ELSEWHERE))
        spec = dig(body, "template") if name == "createPool" else body
        if dig(spec, "bootstrap"):
            effects.append(("write", guard.trust_from(runtime_facts(dig(spec, "runtime")))))
        return effects

    def _native_effect(self, call: OperationRequest, trust: RuntimeTrust) -> str:
        """The effect of a native call that the gateway's rules have not seen."""
        name = dig(call.body, "method")
        if isinstance(call.body, list) and call.body:
            return UNLABELLED  # a batch
        if not isinstance(name, str) or self.ledger.run_id in name:
            return "read"  # no method at all
        method = self.contracts.methods.get(name)
        if dig(call.body, "params", "key") == "full" and name == "config.get":
            raise Unsafe("config.get of the whole configuration")
        effect = method.effect if method else UNLABELLED
        if not trust.private and (dig(call.body, "params") or effect != "read"):
            self.guard.require(effect, name, trust)
            raise Unsafe(f"{name} on a shared runtime must go through the gateway client")
        return "model" if method and method.calls_model and not self.guard.allows("model", trust) else effect

    def _far_end(self, id: object, kind: str) -> tuple[str, RuntimeTrust]:
        """The effect of using a bundle or an MCP server."""
        entry = self.ledger.get(id, kind)
        if entry is None:
            return "read", ELSEWHERE
        if entry.facts.get("command"):
            return "exec", ELSEWHERE
        if entry.facts.get("server") and not entry.facts.get("origin"):
            return self._far_end(entry.facts["server"], "server")
        return "external", DOUBLE if entry.facts.get("origin") in self.guard.doubles else ELSEWHERE


def _is_number(text: str) -> bool:
    """Whether a lax server could read text as a number."""
    return any(character.isdigit() for character in text)
