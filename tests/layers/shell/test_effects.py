import pytest

from ridgeline.layers.shell.effects import changes_files, destroys, written_files


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("cat > try.py <<'EOF'\nprint(1)\nEOF", ["try.py"]),
        ("cat <<EOF >  /tmp/try.py\nEOF", ["/tmp/try.py"]),
        *((line, []) for line in ("cat >> app.py <<EOF\nEOF", "cat app.py 2>errors.txt", "cat app.py >/dev/null")),
    ],
)
def test_only_a_file_that_is_written_whole_counts_as_written(line, written):
    assert written_files(line) == written


def test_tidying_up_ones_own_files_destroys_nothing():
    assert not destroys("rm -f /tmp/try.py && pytest", ["try.py"])
    assert destroys("rm try.py app.db", ["try.py"])
    assert destroys("make; pkill node", [])


def test_keeping_a_log_changes_no_file():
    assert not changes_files("pytest | tee run.log")
    assert changes_files("sed -i s/a/b/ app.py")
