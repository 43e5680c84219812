"""PTL's exceptions. `rc` is a command's exit status, and `msg` the lines of its standard error."""


class _Reported(Exception):
    def __init__(self, rv: object = None, rc: int | None = None, msg: str | list[str] | None = None) -> None:
        super().__init__(rv, rc, msg)
        self.rv, self.rc, self.msg = rv, rc, msg

    def __str__(self) -> str:
        return f"rc={self.rc}, rv={self.rv}, msg={self.msg}"


class PtlException(_Reported):
    """A command failed."""


class PtlFailureException(_Reported, AssertionError):
    """An expectation did not come true."""


class PtlExpectError(PtlFailureException): ...


class PtlLogMatchError(PtlFailureException): ...


class PbsAlterError(PtlException): ...


class PbsDeleteError(PtlException): ...


class PbsDeljobError(PtlException): ...


class PbsDelresvError(PtlException): ...


class PbsHoldError(PtlException): ...


class PbsManagerError(PtlException): ...


class PbsMoveError(PtlException): ...


class PbsOrderError(PtlException): ...


class PbsQtermError(PtlException): ...


class PbsRerunError(PtlException): ...


class PbsResvAlterError(PtlException): ...


class PbsRunError(PtlException): ...


class PbsSelectError(PtlException): ...


class PbsServiceError(PtlException): ...


class PbsSignalError(PtlException): ...


class PbsStatusError(PtlException): ...


class PbsSubmitError(PtlException): ...
