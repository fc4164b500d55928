"""The API server's Status object, which explains a refusal or ends an exec."""

import msgspec


class StatusCause(msgspec.Struct, frozen=True):
    reason: str = ""
    message: str = ""


class Details(msgspec.Struct, frozen=True, rename="camel"):
    causes: tuple[StatusCause, ...] | None = None
    retry_after_seconds: float | None = None


class Status(msgspec.Struct, frozen=True):
    status: str = ""
    message: str = ""
    details: Details | None = None

    @property
    def causes(self) -> tuple[StatusCause, ...]:
        return (self.details and self.details.causes) or ()
