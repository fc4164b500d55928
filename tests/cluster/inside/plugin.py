"""A device plugin that speaks the kubelet's gRPC protocol and does as the files beside it say.

It runs in a container. `tests.cluster.DevicePlugin` writes those files.
"""

import json
import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

HERE = Path(__file__).parent
PLUGINS = Path("/var/lib/kubelet/device-plugins")
REGISTRY = Path("/var/lib/kubelet/plugins_registry")
POLL_SECONDS = 0.1
# Long enough to miss a restarted kubelet's first report, so that the node reads 0/0 until its second.
REACTION_SECONDS = 2


def read_orders() -> dict[str, Any]:
    return json.loads((HERE / "orders.json").read_bytes())


def message(*fields: str | bytes) -> bytes:
    """A protobuf message of fields 1, 2, 3 and so on. Strings and nested messages are all that this protocol needs."""
    return b"".join(length_delimited(number, field) for number, field in enumerate(fields, start=1))


def length_delimited(number: int, field: str | bytes) -> bytes:
    data = field.encode() if isinstance(field, str) else field
    header = [number << 3 | 2]
    length = len(data)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + data


def always(reply: bytes) -> grpc.RpcMethodHandler:
    return grpc.unary_unary_rpc_method_handler(lambda _request, _context: reply)


def allocate(_request: bytes, _context: grpc.ServicerContext) -> bytes:
    entries = enumerate(read_orders().get("allocation", ()), start=1)
    return message(b"".join(length_delimited(number, message(*each)) for number, group in entries for each in group))


class Plugin:
    def __init__(self, resource: str, socket: str, mode: str) -> None:
        self.resource = resource
        self.mode = mode
        self.socket = (REGISTRY if mode == "registry" else PLUGINS) / socket
        self.scan()

    def scan(self) -> None:
        self.ids = list(read_orders()["devices"])
        print(f"found {len(self.ids)} devices")

    def serve(self) -> None:
        device_plugin = {
            "GetDevicePluginOptions": always(message()),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self.list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
        }
        registration = {
            "GetInfo": always(message("DevicePlugin", self.resource, str(self.socket), "v1beta1")),
            "NotifyRegistrationStatus": always(message()),
        }
        services = [
            grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", device_plugin),
            grpc.method_handlers_generic_handler("pluginregistration.Registration", registration),
        ]
        self.server = grpc.server(ThreadPoolExecutor(8), services)
        self.server.add_insecure_port(f"unix://{self.socket}")
        self.server.start()
        print(f"listening on {self.socket}")
        if self.mode != "registry":  # The kubelet finds a socket in the registry by itself.
            self.register()

    def register(self) -> None:
        options = [
            ("grpc.default_authority", "localhost"),  # The default is the socket's path, which the kubelet rejects.
            ("grpc.initial_reconnect_backoff_ms", 100),
        ]
        with grpc.insecure_channel(f"unix://{PLUGINS}/kubelet.sock", options) as kubelet:
            register = kubelet.unary_unary("/v1beta1.Registration/Register")
            register(message("v1beta1", self.socket.name, self.resource), wait_for_ready=True)
        print(f"registered {self.resource} with the kubelet")

    def list_and_watch(self, _request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        reported = None
        while context.is_active():
            health = read_orders()["devices"]
            devices = [(device, health.get(device, "Unhealthy")) for device in self.ids]
            if devices != reported:
                reported = devices
                yield b"".join(length_delimited(1, message(*device)) for device in devices)
            time.sleep(POLL_SECONDS)

    def register_again_if_dropped(self) -> None:
        """A starting kubelet deletes every plugin's socket, and that is the only notice it gives."""
        if not self.socket.exists():
            self.server.stop(grace=None).wait()
            time.sleep(REACTION_SECONDS)
            self.serve()

    def shut_down(self) -> None:
        self.socket.unlink(missing_ok=True)
        os._exit(0)


def obey() -> None:
    # Read before the lines are, so that a line said before a crash is printed before it too.
    last_words = read_orders()["crash"]
    for line in sorted(HERE.glob("*.line")):
        print(line.read_text())
        line.unlink()
    if last_words is not None:
        print(last_words)
        os._exit(1)  # Skips gRPC's clean-up, which would remove the socket file.


def main() -> None:
    orders = read_orders()
    plugin = Plugin(orders["resource"], orders["socket"], orders["mode"])
    signal.signal(signal.SIGHUP, lambda *_: plugin.scan())
    signal.signal(signal.SIGTERM, lambda *_: plugin.shut_down())
    obey()
    if orders["mute"]:
        print("not registering", flush=True)
    else:
        plugin.serve()
    while True:
        time.sleep(POLL_SECONDS)
        obey()
        if plugin.mode == "reregister" and not orders["mute"]:
            plugin.register_again_if_dropped()


if __name__ == "__main__":
    main()
