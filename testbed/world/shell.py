"""A prompt on a running grid, in Mininet's manner. It is started inside the run's namespaces."""

import cmd
import json
import signal
import subprocess
import sys
from contextlib import suppress

from testbed.planning.plan import Plan
from testbed.world import spool


class Shell(cmd.Cmd):
    """`meter-1 ping -c 1 broker` runs a command on a device."""

    prompt = "gridrange> "
    intro = "The grid is up. Try `help`, or `workstation ping -c 1 broker`."

    def __init__(self) -> None:
        super().__init__()
        self._plan = Plan.model_validate_json((spool.INSIDE / spool.PLAN).read_bytes())
        self._namespaces: dict[str, int] = json.loads((spool.INSIDE / spool.NAMESPACES).read_text())
        self.identchars += "-"
        self.use_rawinput = sys.stdin.isatty()

    def default(self, line: str) -> None:
        name, _, command = line.partition(" ")
        if name not in self._namespaces:
            print(f"There is no command or device {name!r}. `nodes` lists the devices.")
        elif not command.strip():
            print(f"Give {name} a command, as in: {name} ip address")
        else:
            with suppress(KeyboardInterrupt):
                # From a file or a pipe, the next lines are the prompt's, and not the command's.
                given = None if self.use_rawinput else subprocess.DEVNULL
                inside = f"--net=/proc/1/fd/{self._namespaces[name]}"
                subprocess.run(["nsenter", inside, "bash", "-c", command], stdin=given)

    def emptyline(self) -> bool:
        return False

    def completenames(self, text: str, *ignored: object) -> list[str]:
        return super().completenames(text) + [
            name for name in self._namespaces if name.startswith(text)
        ]

    def do_help(self, _topic: str) -> None:
        """Show this."""
        print("DEVICE COMMAND  Run a command on a device. Other devices can be called by name.")
        for name in ("nodes", "net", "dump", "exit", "help"):
            print(f"{name:16}{getattr(self, f'do_{name}').__doc__}")

    def do_nodes(self, _line: str) -> None:
        """List the devices and routers."""
        self.columnize(list(self._namespaces))

    def do_net(self, _line: str) -> None:
        """Show what is attached to each switch and access point."""
        for bridge in self._plan.bridges:
            own = (device.name for device in self._plan.devices if device.uplink == bridge.name)
            print(f"{bridge.name}: {' '.join(own)}")

    def do_dump(self, _line: str) -> None:
        """Show each device's addresses and protocol."""
        for each in self._plan.devices:
            print(f"{each.name:18}{each.ip:16}{each.mac}  {each.protocol or ''}")

    def do_exit(self, _line: str) -> bool:
        """Leave the prompt. The run goes on to its end."""
        return True

    do_quit = do_EOF = do_exit  # noqa: N815


def main() -> None:
    """Ctrl-C ends a command or a line, and not the prompt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shell = Shell()
    while True:
        try:
            shell.cmdloop()
        except KeyboardInterrupt:
            print()
            shell.intro = ""
        else:
            return


if __name__ == "__main__":
    main()
