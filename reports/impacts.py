"""What it means to a user when a check fails: its impact and, where a title is not enough, a sentence.

It goes by the check's id, so that a stored report is ranked like a new one.
"""

from fnmatch import fnmatchcase
from functools import cache
from itertools import chain

from .model import Impact

MEANINGS: dict[Impact, str] = {
    "security": "A secret, an owner's data or a command gets past a guard.",
    "lost-data": "Something that was stored, sent or running is lost or overwritten.",
    "wrong-result": "The answer or the effect is not the promised one.",
    "crash": "The target fails, hangs or stops.",
    "format": "A message has the wrong shape, or bad input is let through.",
}
SERVER_ERROR = "Some requests cause a server error."

# A sentence, and the checks whose failure it describes: they count as one problem.
# The worst stand first, and the first match holds.
FAILURES: dict[Impact, dict[str, str]] = {
    "security": {
        "Replies show a credential.": "http.secrets.* capabilities.no-secrets providers.secrets "
        "logins.secrets builds.logs.redacted providers.errors.withheld",
        "A secret is written where others can read it.": "secrets.contained kubernetes.secret",
        "A tool runs without the approval that its policy asks for.": "tools.approval-policy",
        "A command can run without the user's consent.": "*approval*.deny *approval*.fail-closed "
        "approvals.unattended approvals.wrong-request native.approval.interrupt native.approval.opt-in",
        "Callers are not admitted as their credentials require.": "http.auth.* gateway.token "
        "relay.admission runtime.gateway.credential tools.callback.guarded",
        "A web page from another site is served.": "gateway.origin",
        "Owners are not kept apart.": "http.owner.* http.idempotency.private relay.private "
        "postgres.isolation.*",
        "Profiles or sessions are not kept apart.": "*.confined *profiles.apart runtime.tools.apart "
        "gateway.clients.isolated native.session.profile tools.call.unbound http.ids.other-parent "
        "native.state.profile-sessions",
        "A query or a body can replace the id in a path.": "http.ids.path-wins",
        "A client can set fields that only the server may set.": "http.fields.server-owned",
        "Callbacks are not signed, so a tool host cannot trust them.": "tools.callback.signed",
        "A connection's credentials last too long.": "instances.connection.short-lived",
        "Images are not scanned or signed as is reported.": "images.verification capabilities.image-security",
        "The client answers an approval with a word that Hermes takes for consent.": "client.choice",
        "The runtime is more exposed or privileged than it needs to be.": "*.unprivileged *.loopback "
        "kubernetes.exposure kubernetes.no-api-token kubernetes.command",
        "Tools that were not enabled are offered.": "tools.enabled-tools*",
        "The plugin does not wait to be enabled.": "loading.opt-in",
    },
    "lost-data": {
        "Of changes sent at once, one can overwrite another.": "instances.revision* postgres.race.update",
        "A patch changes or drops what it does not name.": "http.patch-merges instances.merge.* "
        "profiles.update.merges",
        "A field that was accepted is not kept.": "http.read-back http.round-trip",
        "An object that was made is missing, or is listed twice.": "http.history.created http.history.listed",
        "The client goes on with a conversation that has a part missing.": "client.reload",
        "What a client writes to the gateway does not read back as it should.": "native.state.*",
        "The runtime's data is not kept.": "*.keeps-data kubernetes.single-writer",
        "State does not survive a restart.": "postgres.*-restart.*",
        "Events are lost or repeated when a stream is resumed.": "events.resume events.after-resume "
        "builds.logs.resume gateway.replay* gateway.reconnect",
        "A turn's output is incomplete.": "turns.output.whole turns.output.long turns.read-late "
        "turns.overlap",
        "Listing the pools undoes a write to one of them.": "pools.list.race",
        "One instance's session replaces another's.": "sessions.same-native-id",
        "A new object takes the id of an old one.": "http.fresh-id",
        "A delete removes more than it should.": "recipes.delete.keeps-images postgres.delete.spares "
        "pools.shrink.leased native.session.delete-live images.references.moved",
        "The server loses a part of a prompt or a reply.": "wire.long-prompt wire.output-limit",
    },
    "wrong-result": {
        "Parts of a bootstrap are not applied.": "provisioning.bootstrap.*",
        "A list does not follow its filters.": "http.lists.filters http.lists.switches",
        "A list does not follow its limit or its cursor.": "http.lists.paging http.lists.cursor",
        "An id that names nothing is accepted.": "http.ids.unknown http.ids.in-body http.ids.other-kind "
        "http.ids.list-parent",
        "A null in a patch is stored, and does not remove its field.": "http.patch-null",
        "A pool can grow past its maximum size.": "pools.maximum pools.resize.race",
        "An instance does not come to the state that was asked for.": "instances.desired-state "
        "instances.actions instances.stopped",
        "What has failed to start is left in a bad state.": "instances.failed.* pools.failed "
        "runtime.failed-start.*",
        "Native calls or their replies are changed on the way.": "rpc.*.intact rpc.id.kept relay.lossless",
        "A request that is sent again is not treated as its key requires.": "http.idempotency.*",
        "The model's context is too small for Hermes.": "wire.context",
        "The reported identity is not that of the running runtime.": "runtime.*.identity",
        "A delete leaves a part of the runtime behind.": "runtime.delete.removes-* docker.delete.*",
        "Params that fit the catalog are refused as invalid.": "native.params.valid",
        "createInstance answers with the wrong instance id.": "instances.create.names-instance",
        "Methods of the catalog are missing.": "native.method.exists",
        "Methods refuse calls that have all that they need.": "native.method.succeeds",
        "The client calls a route or a method that does not exist.": "client.unknown-*",
        "The client prompts before it has said that it can answer questions.": "client.capabilities",
        "The client leaves a server request unanswered.": "client.unanswered",
        "The client answers a server request twice.": "client.answered-twice",
        "The client mixes up live and stored session ids.": "client.session-id",
        "The client retries under a new idempotency key.": "client.idempotency-key",
    },
    "crash": {
        SERVER_ERROR: "http.server-error http.*.awkward native.no-crash",
        "A request that ended in a server error took effect.": "http.history.error-leaves-nothing",
        "Some requests get no answer.": "http.answers rpc.answers",
        "The plugin raises, hangs or ends Hermes.": "process.survives hooks.fire turn.completes",
    },
    "format": {
        "Errors do not have the declared media type and schema.": "http.problem http.problem-status",
        "Replies do not fit their schemas.": "http.schema http.stream-item native.*.schema "
        "providers.native-forms sessions.native-values",
        "Replies have a status or media type that the contract lacks.": "http.status http.media-type",
        "Input that breaks the contract is not refused.": "http.body.* http.generated.invalid "
        "http.parameters.invalid native.params.required native.params.types native.params.unknown-key",
        "The gateway departs from JSON-RPC 2.0.": "rpc.batch rpc.envelope rpc.id.type rpc.invalid-request "
        "rpc.notification.silent rpc.params.structured rpc.parse-error rpc.unknown-method rpc.version",
        "The client sends what its contract does not allow.": "client.parameters client.body client.params "
        "client.media-type client.envelope client.answer",
        "The gateway sends what its catalog lacks.": "native.undeclared",
        "A tool call has the wrong form.": "wire.call-format",
        "A tool's schema is not usable.": "tools.schema tools.described",
    },
}
SENTENCES = {sentence: place for place, sentence in enumerate(chain(*FAILURES.values()))}


@cache
def failure_of(check_id: str) -> tuple[Impact, str]:
    """Return a check's impact and the sentence for its failure, which is empty if it has none."""
    for impact, sentences in FAILURES.items():
        for sentence, patterns in sentences.items():
            if any(fnmatchcase(check_id, pattern) for pattern in patterns.split()):
                return impact, sentence
    return "wrong-result", ""


def impact_of(check_id: str) -> Impact:
    """Return the impact of a check that declares none."""
    return failure_of(check_id)[0]
