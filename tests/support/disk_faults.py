"""Runs an action in a forked child that is killed, runs out of room, or is held to the files' permissions."""

import ctypes
import itertools
import os
import pickle
import resource
import signal
import traceback
import warnings

import apsw

EVERY_PAGE, SYNCS_ONLY = ("xWrite", "xSync", "xTruncate"), ("xSync",)
KILLED = "killed"


def in_child(prepare, action):
    """What `action` returned, or KILLED; None if it became another program."""
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            _kept = prepare and prepare()
            os.write(writing, pickle.dumps(action()))
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        result = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return KILLED if code else pickle.loads(result) if result else None


def kill_at(step, sqlite_calls=EVERY_PAGE):
    """SIGKILL just before that write, counting ours and those that SQLite makes inside a commit."""
    counter = itertools.count()

    def counted(function):
        def write(*args):
            if next(counter) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args)

        return write

    def prepare():
        calls = {name: counted(_no_sync if name == "xSync" else getattr(apsw.VFSFile, name)) for name in sqlite_calls}
        file_type = type("File", (apsw.VFSFile,), calls)
        methods = {"xOpen": lambda _, name, flags: file_type("unix", name, flags)}
        os.replace, os.fsync = counted(os.replace), counted(_no_sync)
        return type("Files", (apsw.VFS,), methods | {"xDelete": counted(apsw.VFS.xDelete)})("counted", "unix", True)

    return prepare


def room_for(size):
    """No file can be written past `size` bytes."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """Root has to give up its capabilities for that."""
    if os.geteuid() == 0:
        version_3, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(version_3, none) == 0


def _no_sync(*_):
    """A kill is no power cut."""
