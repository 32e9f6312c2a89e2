"""Changes seals again and again, with SIGKILL at the first write, then at the second, and keeps what each run leaves.

Its arguments are a folder that holds `project` and `state`, the folder for the remains, and the requests as JSON.
"""

import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

from ridgeline.daemon.channels import actions_of
from ridgeline.daemon.service import Service


def change(scene, requests, fatal):
    counter = itertools.count()

    def deadly(write):
        def write_(*args, **options):
            if next(counter) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return write(*args, **options)

        return write_

    os.replace, os.unlink, os.rmdir = map(deadly, (os.replace, os.unlink, os.rmdir))
    os.fsync = lambda _: None  # a kill is no power cut
    service = Service()
    for count, request in enumerate(requests):
        Path(scene, "acknowledged").write_text(str(count))
        if service.call("guard", {"root": f"{scene}/project", "action": "seal", **request}).error:
            return 1
    return 0


def main(scene, kept, requests):
    list(actions_of("guard"))  # loaded once, not in each child
    saved = shutil.copytree(scene, f"{scene}-saved")
    for fatal in itertools.count():
        shutil.rmtree(scene)
        shutil.copytree(saved, scene)
        if not (child := os.fork()):
            os._exit(change(scene, json.loads(requests), fatal))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        shutil.copytree(scene, Path(kept, f"{fatal:03}"))
        if code != -signal.SIGKILL:
            return code
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
