"""Automatic handoffs of conversations of several turns, in Ruby, Go, Node and Rust."""

import pytest

from support.handoffs import Work
from support.transcripts import CLIENTS, Claude, Codex, Gemini
from support.trees import write

ORDER = """class Order
  def total
    lines.sum { |line| line.price * line.quantity }
  end

  def shipping_cost
    heavy? ? FREIGHT_RATE : PARCEL_RATE
  end

  def paid_in_full?
    payments.sum(&:amount) >= total
  end
end
"""
QUEUE = """package queue

func (q *Queue) Push(job Job) error {
	q.items = append(q.items, job)
	return nil
}

func (q *Queue) Flush() error {
	q.mutex.Unlock()
	return q.store.Write(q.items)
}
"""
PARSER = "pub fn first_word(text: &str) -> &str {\n    text.split_at(WIDTH).0\n}\n"
RSPEC_RED = (
    "  1) Order sums\n     Failure/Error: expect(total).to eq(10)\n\n3 examples, 1 failure\n\n"
    "Failed examples:\n\nrspec ./spec/order_spec.rb:4 # Order sums"
)


def go_red(test, seconds="0.00"):
    return f"--- FAIL: {test} ({seconds}s)\n    a_test.go:9: got 6\nFAIL\nFAIL\tshop/mail\t0.01s"


@pytest.fixture
def work(service, tmp_path):
    work = Work.started(service, tmp_path / "app")
    write(work.root, {"app/order.rb": ORDER, "queue/queue.go": QUEUE, "src/lib.rs": PARSER})
    return work


def drafted(work, log):
    work.file.unlink(missing_ok=True)
    work.ask("write", transcript=str(log.path))
    return work.text


def section(text, heading):
    return text.partition(f"## {heading}")[2].partition("\n## ")[0].partition("\nOmitted")[0].split("\n")[1:]


def change(log, path, old, new):
    write(log.cwd, {path: (log.cwd / path).read_text().replace(old, new, 1)})
    return log.edit(path, old, new)


@pytest.mark.parametrize("client", CLIENTS)
def test_typed_rules_stay_and_pasted_advice_complaints_and_chores_do_not(work, scratch_home, client):
    log = client(scratch_home, work.root).user("Add discounts to orders (don't touch the schema). No new gems.")
    log.read("app/order.rb", ORDER).say("I'll add a `discount` method.")
    head, method = "  def shipping_cost", "  def discount\n    coupon ? coupon.percent : 0\n  end\n\n"
    change(log, "app/order.rb", head, method + head).say("Added `discount`.")
    log.user("no luck, I get this instead:\n\nGem::Ext::BuildError: failed\nMake sure that `gem install pg` succeeds.")
    log.say("That is your machine's libpq.").user("we're on Ruby 2.7 so you can't use pattern matching")
    change(log, "app/order.rb", "coupon ? coupon.percent : 0", "coupon&.percent.to_i").say("Changed it.")
    log.user("Update the changelog").say("Let me read the changelog.").run("cat CHANGES", 1, "No such file")
    text = drafted(work, log)
    assert "Goal: Add discounts to orders" in text
    assert section(text, "Constraints") == [
        "- User: we're on Ruby 2.7 so you can't use pattern matching",
        "- User: No new gems.",
        "- User: Add discounts to orders (don't touch the schema).",
    ]
    assert section(text, "Next") == ["1. The user last asked: Update the changelog"]
    assert section(text, "Where") == ["- app/order.rb#Order.discount (edited)"]


def test_a_removed_method_or_a_part_that_was_only_read_names_its_class(work, scratch_home):
    log = Claude(scratch_home, work.root).user("Orders cost too much.")
    log.tool("Read", {"file_path": "app/order.rb", "offset": 1}, ORDER)
    assert section(drafted(work, log), "Where") == ["- app/order.rb#Order (read)"]
    method = ORDER[ORDER.index("  def shipping_cost") : ORDER.index("  def paid")]
    change(log, "app/order.rb", f"{method}  def paid_in_full?", "  def paid_in_full?")
    assert section(drafted(work, log), "Where") == ["- app/order.rb#Order (edited)"]


def test_a_line_that_many_functions_have_does_not_name_the_first(work, scratch_home):
    log = Claude(scratch_home, work.root).user("Flush must not fail.")
    change(log, "queue/queue.go", "return q.store.Write(q.items)", "return nil")
    assert section(drafted(work, log), "Where") == ["- queue/queue.go (edited)"]


@pytest.mark.parametrize(
    ("path", "command", "red", "other", "green"),
    [
        (
            "spec/order_spec.rb",
            "bundle exec rspec spec/order_spec.rb",
            RSPEC_RED,
            "rspec spec/b_spec.rb",
            "2 examples, 0 failures",
        ),
        (
            "src/cart.ts",
            "npx jest src/cart.test.ts",
            "Tests: 1 failed, 1 total",
            "npx jest b.test.ts",
            "Tests: 1 passed, 1 total",
        ),
        ("mail/mail.go", "go test ./mail", go_red("TestSend"), "go test ./queue", "ok  \tshop/queue\t0.1s"),
    ],
)
def test_a_red_test_that_the_agent_wrote_is_no_scratch_script(work, scratch_home, path, command, red, other, green):
    log = Gemini(scratch_home, work.root).user("Add the feature, with tests.").create(path, "x\n")
    log.run(f"{command} 2>&1 | tail -20", 0, red).run(other, 0, green).say("Done. I left unrelated code alone.")
    assert section(drafted(work, log), "Last failing run")[0] == f"$ {command}"


def test_a_failure_that_was_there_before_does_not_take_the_place_of_the_check(work, scratch_home):
    log = Codex(scratch_home, work.root).user("Fix the race in the queue.").read("queue/queue.go", QUEUE)
    log.say("`Flush` drops the lock before it writes, so two goroutines interleave. That's why the test is flaky.")
    change(log, "queue/queue.go", "\tq.mutex.Unlock()", "\tdefer q.mutex.Unlock()")
    log.run("go test ./...", 1, go_red("TestMail")).run("go test -race ./queue", 0, "ok  \tshop/queue\t0.1s")
    log.say("TestMail fails on main too, so that is unrelated.").run("go test ./...", 1, go_red("TestMail", "0.02"))
    text = drafted(work, log.say("The lock is held now and the queue's tests are green."))
    assert "Finished" in text and "failing" not in text and "`Flush` drops the lock" in text
    assert "$ go test -race ./queue\n> passed: ok shop/queue 0.1s; `go test ./...` failed, and the agent put" in text
    assert "Finished" in drafted(work, log.user("thanks, that works great now").say("You're welcome."))
    assert "Finished" in drafted(work, log.user("Why was it flaky?").say("Two writers raced."))
    assert section(drafted(work, log.user("still broken")), "Next") == ["1. The user last asked: still broken"]
    assert "Last failing run" in drafted(work, log.run("go test ./...", 1, go_red("TestFlush")))


def test_a_script_proves_nothing_and_a_step_that_is_over_is_not_next(work, scratch_home):
    log = Claude(scratch_home, work.root).user("The parser panics on accented words. Only happens in release builds.")
    log.think("The user has a parser. It panics with accents, and it's in Rust, so this will be about slices.")
    assert "reasoning" not in drafted(work, log) and "None recorded" in work.text
    log.say("Let me look at the parser.").read("src/lib.rs", PARSER)
    assert "Let me look" not in drafted(work, log)
    log.say("Let me write a script that reproduces it.")
    write(work.root, {"repro.js": "function tryAccents() {}\n"})
    assert "already begun: Let me write a script" in drafted(work, log.create("repro.js", "function tryAccents() {}\n"))
    text = drafted(work, log.run("node repro.js", 0, "panicked: true"))
    assert "Let me write" not in text and "tryAccents" not in text and "passed" not in text
    assert "$ node repro.js\n> exit 0, which says only that it ran" in text
    log.say("This could be fixed in two ways. Want me to apply the first?")
    assert "Finished" not in drafted(work, log)
