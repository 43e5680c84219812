"""The names that PTL's modules export. Here every module has them all, much as `import *` makes it."""

import collections
import importlib
import operator
import unittest

from fakepbs.ptl import (
    constants,
    decorators,
    errors,
    jobs,
    logs,
    mom,
    options,
    placement,
    scheduler,
    server,
    service,
    shell,
    suite,
    users,
    utils,
    values,
)
from fakepbs.ptl.attributes import ATTRIBUTES
from fakepbs.ptl.unmodelled import Absent

# Tests use these without importing them.
_STANDARD_MODULES = """
    ast base64 calendar collections copy datetime grp inspect json logging os pickle platform pwd random re
    socket string subprocess sys tempfile textwrap threading time traceback unittest
"""
_DECORATORS = """
    checkModule checkMomBashVersion requirements runOnlyOnLinux skip skipOnCpuSet skipOnCray skipOnShasta
    tags testparams timeout
"""
# Tests name these in `except` clauses, but nothing that the shim models raises them.
_UNRAISED_ERRORS = """
    PbsConnectError PbsFairshareError PbsInitServicesError PbsMessageError PbsMomConfigError
    PbsQdisableError PbsQenableError PbsQstartError PbsQstopError PbsReleaseError PbsResourceError
    PbsSchedConfigError
"""
_ABSENT = """
    CliUtils Comm CrayUtils Entity ExpectAction Fairshare Hook InteractiveJob PBSAccountingLog
    PBSLogAnalyzer PBSSnapUtils PbsTypeDuration PbsTypeSelect PbsTypeSize ProcMonitor
    ProcUtils Queue Resource
"""


def public_names() -> dict[str, object]:
    names: dict[str, object] = {name: importlib.import_module(name) for name in _STANDARD_MODULES.split()}
    names |= {name: type(name, (Absent,), {}) for name in _ABSENT.split()}
    names |= {name: type(name, (errors.PtlException,), {}) for name in _UNRAISED_ERRORS.split()}
    names |= {name: getattr(decorators, name) for name in _DECORATORS.split()}
    for module in (constants, errors, users):
        names |= {name: value for name, value in vars(module).items() if name[0].isupper()}
    named = (
        *(suite.PBSTestSuite, suite.TestFunctional, server.Server, mom.MoM, scheduler.Scheduler),
        *(service.PBSService, service.PBSInitServices),
        *(jobs.PBSObject, jobs.ResourceResv, jobs.Job, jobs.Reservation),
        *(placement.PbsTypeChunk, placement.PbsTypeExecHost, placement.PbsTypeExecVnode),
        *(shell.DshUtils, logs.PBSLogUtils, utils.BatchUtils, values.PbsAttribute),
        *(utils.generate_hook_body_from_func, utils.get_method_name),
        *(collections.OrderedDict, operator.itemgetter, unittest.SkipTest),
    )
    names["api_to_cli"] = options.api_to_cli
    return names | ATTRIBUTES | {each.__name__: each for each in named}
