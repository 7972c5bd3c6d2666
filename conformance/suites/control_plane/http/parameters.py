"""Parameters that break the contract are refused, and edge values in them cause no server error."""

from .....contracts import Operation
from ....clients.target import Target
from ....engine.check import check
from ....generation.violations import parameter_cases
from ....resources.templates import is_single_use
from .common import CONTRACT, HUGE, SERVER_ERRORS, Findings, confirm, probe, untouched, where, working


@check("http.parameters.invalid", source=CONTRACT, each=where(lambda op: any(parameter_cases(op))))
async def invalid_parameters_are_refused(target: Target, id: str) -> None:
    """A path, query or header parameter that is missing or breaks its schema is refused."""
    factory, plain = await working(target, id)
    is_spent = False
    with Findings() as findings:
        for name, case, text in parameter_cases(plain.operation, target.run_id[::-1]):
            plain = await factory.request(id) if is_spent else plain
            reply = await probe(factory, template := plain.with_parameter(name, text))
            findings.unless_refused(reply, f"{name} is {'missing' if text is None else 'invalid'}", case)
            await factory.undo(template, reply)
            is_spent = reply.ok and is_single_use(plain.operation)
    await confirm(factory, id)


def _free_parameters(operation: Operation) -> list[str]:
    free = [item for item in operation.parameters if item.location == "query" and operation.method == "GET"]
    return [item.name for item in free if item.schema.json == {"type": "string"}]


@check("http.parameters.awkward", source=SERVER_ERRORS, each=where(_free_parameters))
async def edge_parameters_cause_no_server_error(target: Target, id: str) -> None:
    """No text in a filter or a cursor causes a server error or breaks a stream."""
    factory, plain = await untouched(target, id)
    texts = {
        "a NUL character": "a\0b",
        "a word": "é'%",
        "a negative number": "-1",
        "a huge number": str(HUGE),
    }
    with Findings() as findings:
        for name in _free_parameters(plain.operation):
            for what, text in texts.items():
                template = plain.with_parameter(name, text)
                findings.if_server_error(reply := await probe(factory, template), what, f"{what} in {name}")
                if reply.ok and id == "streamImageBuildLogs":  # its build has ended, so the stream does
                    async with factory.http.stream(id, template.path, query=template.query) as stream:
                        await stream.rest()
