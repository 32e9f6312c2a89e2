"""Real folders and repositories for tests."""

import subprocess

_SETTINGS = [
    "user.name=Test",
    "user.email=test@example.invalid",
    "protocol.file.allow=always",
    "maintenance.auto=false",  # or each commit would start a second git
]


def write(root, files):
    """Writes `{path: text or bytes}` under `root`, byte for byte."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def git(root, *args):
    options = [word for setting in _SETTINGS for word in ("-c", setting)]
    done = subprocess.run(["git", *options, *map(str, args)], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def commit(root, message="Change"):
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", message)


def repository(root, files):
    """A repository on the branch `main` with `files` committed."""
    write(root, files)
    git(root, "init", "-q", "-b", "main")
    commit(root, "Start")
    return root
