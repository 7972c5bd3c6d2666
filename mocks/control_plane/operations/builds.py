"""Image builds. Nothing is built: the job checks the recipe, writes a log and records an image."""

import re
from collections.abc import AsyncGenerator

from ...core.messages import Response, event_stream, server_sent_event
from ...core.registry import operation, rule
from ..call import OperationCall, Scope
from ..documents import digest, whole_list
from ..jobs import JobAttempt, job
from ..problems import Problem
from ..stores import Document
from .events import KEEPALIVE

BUILD = "image_build"
OFFICIAL_BASE = "nousresearch/hermes-agent"

_BASE = re.compile(rf"(docker\.io/)?{OFFICIAL_BASE}(:\w[\w.-]*)?(@sha256:[a-f0-9]{{64}})?", re.ASCII)
_REPOSITORY = re.compile(r"[a-z0-9][a-z0-9._-]*(:[0-9]{1,5})?(/[a-z0-9][a-z0-9._-]*)*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_PACKAGE = re.compile(r"[\w@][\w@/.+:=<>!~^,\[\]*-]*", re.ASCII)


def queue(scope: Scope, request: Document) -> Document:
    """Start a build job, and return its document."""
    build = {
        "id": scope.new_id("build"),
        "owner": scope.principal.owner,
        "status": "queued",
        "progress": 0,
        "error": None,
        "createdAt": scope.now(),
        "completedAt": None,
        "_logs": [],
    }
    return scope.plane.jobs.start(scope, BUILD, build, request)


@operation("startImageBuild")
def start_build(call: OperationCall) -> Document:
    return queue(call, call.fields())


@operation("listImageBuilds")
def list_builds(call: OperationCall) -> Document:
    builds = call.find(BUILD, **call.filters("status")) if call.asks_for_own() else []
    return whole_list(builds[::-1])


@operation("getImageBuild")
def get_build(call: OperationCall) -> Document:
    return call.get(BUILD, call.path["buildId"])


@operation("cancelImageBuild")
def cancel_build(call: OperationCall) -> Document:
    return call.plane.jobs.cancel(call, BUILD, call.path["buildId"])


@operation("streamImageBuildLogs")
def stream_logs(call: OperationCall) -> Response:
    build = get_build(call)
    return event_stream(_log_events(call, build, first_line(call)))


@rule
def first_line(call: OperationCall) -> int:
    """Return the index of the first log line to send: the one past `after`."""
    after = call.query.get("after")
    if not after:
        return 0
    if not re.fullmatch(r"[0-9]{1,9}", after):
        raise Problem(422, "Invalid cursor", "after must be the id of a log event")
    return int(after) + 1


async def _log_events(scope: Scope, build: Document, first: int) -> AsyncGenerator[bytes, None]:
    while True:
        for number, line in enumerate(build["_logs"][first:], first):
            yield server_sent_event({"line": line}, id=number, event="log")
            first = number + 1
        if build["completedAt"]:
            yield server_sent_event({"status": build["status"]}, event="complete")
            return
        seen, build = build, await scope.plane.jobs.next_version(scope, BUILD, build)
        if build["_version"] == seen["_version"]:
            yield KEEPALIVE


def _refuse_unless(valid: object, detail: str) -> None:
    if not valid:
        raise Problem(422, "Invalid build", detail)


@rule
def check_build(scope: Scope, recipe: Document, destination: Document) -> None:
    """Refuse a recipe or destination that could not be built safely."""
    _refuse_unless(_BASE.fullmatch(recipe["baseImage"]), f"baseImage must be an image of {OFFICIAL_BASE}")
    _refuse_unless(_REPOSITORY.fullmatch(destination["repository"]), "repository is not a valid name")
    _refuse_unless(all(map(_TAG.fullmatch, destination.get("tags", ()))), "a tag is not valid")
    for manager in ("apt", "python", "node"):
        packages = recipe.get("packages", {}).get(manager, ())
        _refuse_unless(all(map(_PACKAGE.fullmatch, packages)), f"a package for {manager} is not valid")
    for artifact in recipe.get("artifacts", ()):
        inside = ".." not in artifact["destination"].split("/")
        _refuse_unless(inside, "an artifact's destination leaves /opt/hermes-extension/")


@rule
def verification(scope: Scope, request: Document) -> Document:
    """Return an image's verification. One that was not scanned is pending, and so not usable."""
    if request.get("verificationPolicy") == "disabled":
        return {"status": "pending"}
    counts = {"criticalVulnerabilities": 0, "highVulnerabilities": 0, "policyViolations": []}
    return {"status": "passed", "scanner": "simulated", **counts}


@rule
def attestations(scope: Scope, reference: str) -> Document:
    """Return the addresses of an image's SBOM and provenance."""
    location = "oci://" + reference.replace("@", "/")
    return {"sbomUrl": f"{location}.sbom", "provenanceUrl": f"{location}.provenance"}


@job(BUILD, BUILD, state="status", succeeded="succeeded", hold="builds", undone={"progress": 0})
@rule
async def build_image(run: JobAttempt) -> Document:
    request, lines = run.job.payload, []

    async def step(status: str, progress: int, line: str) -> None:
        lines.append(line)
        await run.step(status, {"progress": progress, "_logs": lines.copy()})

    await step("resolving", 10, "Resolving the recipe")
    source, destination = request["source"], request["destination"]
    recipe = run.get("recipe", source["recipeId"]) if "recipeId" in source else source["recipe"]
    recipe_hash = recipe["recipeDigest"] if "recipeId" in source else digest(recipe)
    run.note({"recipeDigest": recipe_hash})
    check_build(run, recipe, destination)
    await step(
        "building", 20, f"Building on {recipe['baseImage']} (cache: {request.get('cachePolicy', 'use')})"
    )
    if request.get("verificationPolicy") != "disabled":
        await step("scanning", 60, "Scanning for vulnerabilities")
    await step("publishing", 90, f"Pushing to {destination['repository']}")
    image_digest = digest([run.job.id, recipe_hash])
    reference = f"{destination['repository']}@{image_digest}"
    image = {
        "id": run.new_id("image"),
        "owner": run.principal.owner,
        "repository": destination["repository"],
        "digest": image_digest,
        "immutableReference": reference,
        "platforms": recipe.get("platforms") or ["linux/amd64"],
        "recipeDigest": recipe_hash,
        **attestations(run, reference),
        "verification": verification(run, request),
        "createdAt": run.now(),
    }
    run.on_success = lambda: run.add("image", image)
    return {"imageId": image["id"], "progress": 100}
