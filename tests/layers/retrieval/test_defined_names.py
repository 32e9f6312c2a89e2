def definers(project, name):
    with project.searcher() as searcher:
        return [file.path for file in searcher.corpus.defining(name)], list(searcher.corpus.spellings(name))


def test_names_follow_edits_and_keep_their_letter_case(indexed):
    project = indexed({"a.py": "def total(): ...\n", "b.py": "class Total: ...\ndef total(): ...\n"})
    assert definers(project, "total") == (["a.py", "b.py"], ["Total", "total"])
    assert definers(project, "TOTAL") == ([], ["Total", "total"])
    assert definers(project, "later") == ([], [])

    (project.root / "b.py").write_text("TOTAL = 1\ndef later(): ...\n")
    assert definers(project, "total") == (["a.py"], ["TOTAL", "total"])
    assert definers(project, "later") == (["b.py"], ["later"])

    (project.root / "a.py").unlink()
    assert definers(project, "total") == ([], ["TOTAL"])


def test_a_project_without_definitions_has_none(indexed):
    assert definers(indexed({"notes.txt": "only words\n"}), "words") == ([], [])
