"""Configures a child process and then executes its command.

`preexec_fn` could do the same, but it can deadlock in a parent that has threads. This file runs as a script
without site-packages, so it imports only the standard library.
"""

import ctypes
import io
import marshal
import os
import signal
import sys
from contextlib import suppress

_PR_SET_PDEATHSIG = 1


def lower_priority() -> None:
    """Give the calling thread and its descendants only idle CPU time."""
    os.nice(19)
    # Linux lets a niced thread finish its time slice, but preempts a SCHED_IDLE thread immediately.
    if sys.platform == "linux":
        with suppress(OSError):  # Some sandboxes forbid this call.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def set_parent_death_signal() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def main() -> None:
    """Read the parameters from the socket on stdin. Reply with an error message, or close it by executing."""
    with io.FileIO(os.dup(0), "r+") as channel, io.FileIO(os.devnull) as null_file:
        command, environment, user_id, is_low_priority, parent_pid = marshal.loads(channel.readall())
        os.dup2(null_file.fileno(), 0)
        for signal_number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and exec preserves that.
            signal.signal(signal_number, signal.SIG_DFL)
        try:
            if user_id is not None:
                os.setgroups([])
                os.setgid(user_id)
                os.setuid(user_id)
            set_parent_death_signal()  # A change of user clears it.
            if is_low_priority:
                lower_priority()
            if os.getppid() == parent_pid:  # Otherwise the parent died before the signal was set.
                os.execvpe(command[0], command, environment)
        except OSError as error:
            channel.write(os.fsencode(f"{error.strerror}: {command[0]}"))
    sys.exit(1)


if __name__ == "__main__":
    main()
