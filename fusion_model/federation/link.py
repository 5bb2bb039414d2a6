"""A site's connection to the coordinator. Everything that leaves the site passes `_send`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from queue import SimpleQueue
from typing import Any

from numpy.typing import NDArray

from capture.errors import UserError
from fusion_model.federation import flower
from fusion_model.federation.security import OPTIONS, Identity
from fusion_model.models.settings import Settings
from fusion_model.progress import Say


class Link:
    """A `Team`. `settings` are the coordinator's, and `sites` counts those in the last round."""

    def __init__(self, channel: Any, outbox: SimpleQueue[Any], report: Say) -> None:
        self._outbox, self._report = outbox, report
        self._inbox = flower.FlowerServiceStub(channel).Join(iter(outbox.get, None))
        _, (release, settings) = self._receive()
        if release != version("gridrange"):
            raise UserError(f"the coordinator runs gridrange {release}; install the same release")
        self.settings = Settings.model_validate_json(settings)
        self.sites = 0

    def gather(self, text: str) -> list[str]:
        """The text of each site that is still there."""
        return self._round([], 1, text)[1]

    def average(self, arrays: Sequence[NDArray[Any]], weight: int) -> list[NDArray[Any]]:
        """The weighted mean of each array over those sites."""
        return self._round(arrays, weight, "")[0]

    def finish(self) -> None:
        """Say that this site has its model, and wait for the coordinator to hang up."""
        self._send([], 1, {"finished": True})
        with suppress(UserError):
            self._receive()

    def _round(
        self, arrays: Sequence[NDArray[Any]], weight: int, text: str
    ) -> tuple[list[NDArray[Any]], list[str]]:
        self._send(arrays, weight, {"text": text})
        means, texts = self._receive()
        if len(texts) < self.sites:
            self._report(f"a site dropped out; {len(texts)} are left")
        self.sites = len(texts)
        return means, texts

    def _send(self, arrays: Sequence[NDArray[Any]], weight: int, notes: dict[str, Any]) -> None:
        parameters = flower.ndarrays_to_parameters(list(arrays))
        answer = flower.FitRes(flower.Status(flower.Code.OK, ""), parameters, weight, notes)
        self._outbox.put(flower.ClientMessage(fit_res=flower.serde.fit_res_to_proto(answer)))

    def _receive(self) -> tuple[list[NDArray[Any]], list[str]]:
        try:
            task = flower.serde.fit_ins_from_proto(next(self._inbox).fit_ins)
        except StopIteration:
            raise UserError("the coordinator has all its sites, and has begun") from None
        except flower.grpc.RpcError as error:
            raise UserError(f"lost the coordinator: {error.details()}") from None
        return flower.parameters_to_ndarrays(task.parameters), json.loads(str(task.config["texts"]))


@contextmanager
def linked(address: str, identity: Identity | None, wait_s: float, report: Say) -> Iterator[Link]:
    """Join the coordinator, once it answers and all the other sites have come."""
    grpc = flower.grpc
    outbox: SimpleQueue[Any] = SimpleQueue()
    with (
        grpc.secure_channel(address, grpc.ssl_channel_credentials(*identity), OPTIONS)
        if identity
        else grpc.insecure_channel(address, OPTIONS)
    ) as channel:
        try:
            grpc.channel_ready_future(channel).result(wait_s)
        except grpc.FutureTimeoutError:
            raise UserError(
                f"no coordinator accepted this site at {address} within {wait_s:g} s; check "
                "that it runs, and that both ends have --tls from one authority or neither has"
            ) from None
        report("connected; waiting for the other sites")
        try:
            yield Link(channel, outbox, report)
        finally:
            outbox.put(None)
