"""What is particular to a runtime that is a child process."""

from ipaddress import ip_address

from ....engine.check import Unsupported
from ....engine.runner import evidence
from ..lifecycle import Lifecycle
from ..steps import require
from .declare import Phase, declare
from .runtime import first_sight


@declare("process.command", Phase.PROVISION)
async def command(life: Lifecycle) -> None:
    """The process is `serve`, on the port that it listens on."""
    _, unit, _ = await first_sight(life)
    argv, port = unit.raw["argv"], unit.address.rpartition(":")[2]
    if len(argv) == 1:
        raise Unsupported("the runtime has replaced its command line by a title")
    wanted = ["serve", "--host", "127.0.0.1", "--port", port]
    require(argv[-len(wanted) :] == wanted, f"a command that ends in {wanted}", argv[-len(wanted) :])


@declare("process.loopback", Phase.PROVISION)
async def loopback(life: Lifecycle) -> None:
    """The process listens only on loopback."""
    _, unit, _ = await first_sight(life)
    hosts = sorted({address.ip for address in unit.raw["listening"]})
    require(
        hosts and all(ip_address(host).is_loopback for host in hosts), "to listen on loopback only", hosts
    )
    evidence(f"{unit.name} listens on {', '.join(hosts)}")


@declare("process.home", Phase.PROVISION)
async def home(life: Lifecycle) -> None:
    """The process has a home of its own, named by the instance, which holds its output."""
    instance, unit, _ = await first_sight(life)
    folder = unit.raw["home"]
    require(folder.name == instance.id, "a HERMES_HOME named by the instance", folder.name)
    require((folder / "edith-process.log").is_file(), "edith-process.log in the home", "no such file")
