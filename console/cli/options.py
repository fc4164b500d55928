"""The flags that commands share. Each may stand before or after the command's name."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from console.errors import ConsoleError
from console.text.names import check_name
from console.text.time_of_day import DAY, TimeOfDay

if TYPE_CHECKING:
    from console.modes.live import Options

F = TypeVar("F", bound=Callable[..., Any])

_SHARED = "devconsole.flags"
_DEBUG_LOG = "devconsole.debug-log"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)(ms|[smhd])"


class Time(click.ParamType[float]):
    """A timestamp or a time of day. Pass the value through `dated`, which gives a time of day its date."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        is_of_day = bool(re.match(r"\d\d:", value))
        try:
            time = datetime.fromisoformat(f"1970-01-01T{value}" if is_of_day else value)
        except ValueError:
            self.fail(f"{value!r} is not a time such as 07:27:40Z or 2026-12-25T07:27:40Z", param, ctx)
        seconds = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        return TimeOfDay(seconds % DAY) if is_of_day else seconds


class SavedPath(click.Path):
    """A recording or a dump. `latest` is this machine's latest recording, and `./latest` a file of that name."""

    def __init__(self) -> None:
        super().__init__(path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value != "latest":
            return super().convert(value, param, ctx)
        from console.recording import library
        from console.text.phrases import clean

        if (path := library.latest()) is None:
            raise ConsoleError(f"there is no latest recording: {library.folder()} has none")
        click.echo(clean(f"The latest recording is {path}"), err=True)
        return path


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = f"{value}s" if re.fullmatch(r"\d+(\.\d+)?", str(value)) else str(value)
        if not re.fullmatch(f"({_PART})+", text):
            self.fail(f"{value!r} is not a duration such as 30s, 5m or 1h30m", param, ctx)
        return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text))


def _keep(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    if value is not None and value is not False:
        kept = context.meta.setdefault(_SHARED, {})
        kept[parameter.name] = kept.get(parameter.name, ()) + value if parameter.multiple else value


def flag(name: str, default: Any = None) -> Any:
    return click.get_current_context().meta.get(_SHARED, {}).get(name, default)


def _shared(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, expose_value=False, callback=_keep, **settings)


def _all_of(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _complete_context(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from console.kube.config.kubeconfig import context_names

    try:
        names = context_names(context.meta.get(_SHARED, {}).get("kubeconfig"))
    except ConsoleError:
        return []
    # The shell reads one completion a line.
    return [name for name in names if name.startswith(typed) and name.isprintable()]


def context_flag(command: F) -> F:
    return _shared("--context", metavar="NAME", shell_complete=_complete_context, help="The context to use.")(command)


def cluster_flags(command: F) -> F:
    decorate: Callable[[F], F] = _all_of(
        _shared("--kubeconfig", type=click.Path(), help="The kubeconfig to use, instead of $KUBECONFIG."),
        context_flag,
        _shared("--as", "as_user", metavar="USER", help="Impersonate this user."),
        _shared("--as-group", "as_groups", metavar="GROUP", multiple=True, help="Impersonate this group too."),
        _shared("--request-timeout", type=Duration(), help="The limit for one request. Default 30s; 0 is none."),
        _shared("--readonly", is_flag=True, help="Leave no way to write to the cluster."),
        _shared("--probe-image", metavar="IMAGE", help="An image with python3, for the probe."),
        _shared("-n", "--namespace", "namespaces", metavar="NAME", multiple=True, help="Read only these namespaces."),
    )
    return decorate(command)


def selector_flag(command: F) -> F:
    return _shared("-l", "--selector", metavar="SELECTOR", help="Only nodes with these labels.")(command)


def recording_flags(command: F) -> F:
    decorate: Callable[[F], F] = _all_of(
        _shared("--record", type=click.Path(path_type=Path), metavar="FILE", help="Record to this new file."),
        _shared("--no-record", is_flag=True, help="Do not record."),
    )
    return decorate(command)


def theme_flag(command: F) -> F:
    return _shared("--theme", metavar="NAME", help="dark, light, high-contrast, or one of your own.")(command)


def _start_debug_log(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing and _DEBUG_LOG not in context.meta:
        from console.cli import debug_log
        from console.text.phrases import clean

        path = context.meta[_DEBUG_LOG] = debug_log.start()
        click.echo(clean(f"The debug log is {path}"), err=True)


def debug_flag(command: F) -> F:
    text = "Write a log for a bug report. It holds no credential."
    return click.option("--debug", is_flag=True, expose_value=False, callback=_start_debug_log, help=text)(command)


def output_flag(*formats: str) -> Callable[[F], F]:
    return click.option("-o", "--output", type=click.Choice(formats), default=formats[0], show_default=True)


def live_options(*, record: bool, node: str = "", operators: bool = True, command: str = "") -> "Options":
    """Builds a live session's options from the flags. `record` says whether the command records by default."""
    from msgspec.structs import replace

    from console.config import load_config, load_profiles
    from console.kube.config.kubeconfig import Flags
    from console.model.selectors import parse_selector
    from console.modes.live import Options
    from console.sources.live.streams import Extent

    if flag("record") and flag("no_record"):
        raise click.UsageError("--record and --no-record cannot both be given")
    config, selector = load_config(), flag("selector", "")
    parse_selector(selector)
    namespaces = tuple(dict.fromkeys(name for names in flag("namespaces", ()) for name in names.split(",") if name))
    for name in namespaces:
        check_name(name)
    return Options(
        replace(config, probe=replace(config.probe, image=flag("probe_image", config.probe.image))),
        load_profiles(),
        Flags(
            flag("kubeconfig"), flag("context"), flag("as_user"), flag("as_groups", ()), flag("request_timeout", 30.0)
        ),
        Extent(selector, node, namespaces, operators),
        readonly=flag("readonly", False),
        record=bool(flag("record")) or (record and not flag("no_record")),
        record_to=flag("record"),
        command=command,
    )


class NodeName(click.ParamType[str]):
    name = "node"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        name = re.sub(r"^nodes?/", "", str(value))  # as `kubectl get nodes -o name` prints it
        check_name(name)
        return name


class PodName(click.ParamType[str]):
    name = "pod"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        parts = str(value).split("/")
        if len(parts) != 2:
            self.fail(f"{value!r} is not NAMESPACE/POD", param, ctx)
        for part in parts:
            check_name(part)
        return str(value)
