"""The console as its users meet it."""

import re
import sqlite3
from datetime import date

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, watched_page

NODES = 3
AWAIT_GATE = 'until test -e "$gate"; do sleep 0.1; done'
MARKUP = "</textarea><img id=planted src=x>\"'&amp;"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visitor(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def page(visitor, client):
    sign_in(visitor, client.cluster_status().nodes[0].console, client.profile().token)
    return visitor


def sign_in(page, console, token):
    page.goto(console)
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")
    page.wait_for_url("**/runs")


def visit(page, path):
    page.goto(re.match(r"http://[^/]+", page.url)[0] + path)


def press(page, name):
    button = page.get_by_role("button", name=name, exact=True)
    button.wait_for()
    page.wait_for_load_state()  # Buttons need the page's script.
    button.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def expect_state(page, state):
    expect(page.locator("#run-state")).to_have_text(state)


def test_the_link_from_raftline_ui_signs_in_once_and_holds_no_token(cluster, client, visitor):
    link = cluster.cli("ui", "--print").stdout.strip()
    assert client.profile().token not in link
    visitor.goto(link)
    expect(visitor.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
    assert visitor.evaluate("document.cookie") == ""

    press(visitor, "Sign out")
    expect(visitor.get_by_label("Token")).to_be_visible()
    visitor.wait_for_load_state()
    visitor.goto(link)
    expect(visitor.locator(".problem")).to_contain_text("has been used")
    visit(visitor, "/nodes")
    visitor.get_by_label("Token").fill(client.profile().token)
    press(visitor, "Sign in")
    visitor.wait_for_url("**/nodes")
    expect(visitor.get_by_role("row").filter(has_text="leader")).to_contain_text(cluster.leader())


def test_a_failed_run_shows_its_cause_and_log_and_is_recovered(client, page, tmp_path):
    load = 'test -e "$gate" || { echo "the gate is shut: é"; exit 3; }; echo loaded'
    tasks = {"fetch": {"command": "true"}, "load": {"command": load, "after": ["fetch"]}}
    run = client.run({"name": "gated", "params": {"gate": str(tmp_path / "gate")}, "tasks": tasks})
    follow(page, run.id)
    expect(page.locator("#cause")).to_contain_text("load failed: exited with code 3")
    expect(page.locator(".box:has(.flag) .label")).to_have_text("fetch")
    follow(page, "Read the log of load")
    expect(page.get_by_label("Log", exact=True)).to_have_text("the gate is shut: é")

    (tmp_path / "gate").touch()
    press(page, "Recover")
    press(page, "Recover the run")
    expect_state(page, "succeeded")
    expect(page.get_by_label("Log", exact=True)).to_have_text("loaded")
    assert [len(task.attempts) for task in run.status().tasks] == [1, 2]
    follow(page, "Attempt 1")
    with page.expect_download() as download:
        follow(page, "Download")
    assert download.value.path().read_bytes() == "the gate is shut: é\n".encode()
    follow(page, "Timeline")
    expect(page.locator(".marks .recovered")).to_have_count(1)
    expect(page.locator(".lane .failed")).to_have_count(1)


def test_a_workflow_is_paused_run_canceled_and_aborted(client, page, tmp_path):
    tasks = {"first": {"command": AWAIT_GATE}, "second": {"command": "sleep 600", "after": ["first"]}}
    params = {
        "gate": "",
        "day": {"type": "date"},
        "limit": 1,
        "stores": [1, 2],
        "strict": True,
        "note": "none",
    }
    yearly = {"name": "yearly", "params": params, "schedule": {"cron": "0 0 1 1 *"}, "tasks": tasks}
    client.deploy(yearly, {"limit": 5})
    follow(page, "Workflows")
    press(page, "Pause")
    expect(page.locator("#workflow-yearly")).to_contain_text("paused")
    press(page, "Resume")
    expect(page.locator("#workflow-yearly")).not_to_contain_text("paused")

    press(page, "Run")
    expect(page.get_by_label("limit integer")).to_have_value("5")
    page.get_by_label("limit integer").fill("many")
    press(page, "Start run")
    expect(page.locator("dialog[open] .problem")).to_contain_text("is not a whole number")
    page.get_by_label("limit integer").fill("7")
    page.get_by_label("gate text").fill(f"{tmp_path}/gate")
    page.get_by_label("day date").fill("2027-01-31")
    page.get_by_label("strict boolean").select_option("false")
    press(page, "Start run")
    expect(page.locator(".box.running")).to_contain_text("first")
    press(page, "Cancel")
    press(page, "Cancel the run")
    expect(page.locator("dialog[open]")).to_have_count(0)
    (tmp_path / "gate").touch()
    expect_state(page, "canceled")

    del params["note"]  # The new version would refuse it.
    client.deploy(yearly | {"params": params | {"stores": [3]}})
    expect(page.locator("#again")).to_contain_text("the latest version, v2")
    press(page, "Run again")
    press(page, "Start run")
    expect(page.locator(".box.running")).to_contain_text("second")
    press(page, "Abort")
    press(page, "Abort the run")
    expect_state(page, "aborted")
    again, first = client.runs(workflow="yearly")
    given = {
        "gate": f"{tmp_path}/gate",
        "day": date(2027, 1, 31),
        "limit": 7,
        "stores": [1, 2],
        "strict": False,
    }
    assert (first.params, again.params) == (given | {"note": "none"}, given)
    client.undeploy("yearly")
    expect(page.get_by_role("button", name="Run again")).to_have_count(0)


def test_users_text_stays_text_on_every_page(client, page, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as database:
        database.execute("CREATE TABLE notes (note TEXT)")
        database.execute("INSERT INTO notes VALUES (?)", [MARKUP])
    client.add_connection("shop", f"sqlite:///{tmp_path}/shop.db")
    tasks = {
        "notes": {"ingest": {"connection": "shop", "query": "SELECT note AS '<img id=planted>' FROM notes"}},
        "say": {"command": 'echo "$text"; exit 1'},
    }
    params = {"text": f"\n{MARKUP} "}
    client.deploy({"name": "marked", "description": MARKUP, "params": params, "tasks": tasks})
    run = client.run("marked").wait()
    views = ["", "/timeline", "/tasks", "/events", "/data?name=notes", "/task?name=say"]
    for path in ["/runs", "/workflows", "/cache", *(f"/runs/{run.id}{view}" for view in views)]:
        visit(page, path)
        expect(page.locator("main")).to_contain_text("<img id=planted", use_inner_text=True)
        expect(page.locator("#planted")).to_have_count(0)
    expect(page.get_by_label("Log", exact=True)).to_have_text(MARKUP)
    press(page, "Run again")
    with page.expect_navigation():
        press(page, "Start run")
    assert [again.params for again in client.runs(workflow="marked")] == [params, params]

    visit(page, f"/runs/{run.id}/data?name=notes")
    page.evaluate("import('/static/live.js').then((live) => live.refresh())")
    expect(page.locator(".dataset td")).to_have_text(MARKUP)
    client.wait(client.runs(workflow="marked")[0].id)
    follow(page, "Cache")
    press(page, "Clear the cache")
    press(page, "Clear it")
    expect(page.locator("main")).to_contain_text("Your cache is empty")


def test_a_long_log_shows_its_end_and_downloads_whole(client, page):
    run = client.run({"name": "talkative", "tasks": {"count": {"command": "seq 500000"}}}).wait()
    visit(page, f"/runs/{run.id}/task?name=count")
    expect(page.get_by_role("status")).to_contain_text("the end of a longer log")
    assert page.get_by_label("Log", exact=True).text_content().endswith("\n499999\n500000\n")
    with page.expect_download() as download:
        follow(page, "Download")
    assert download.value.path().read_text().split() == [str(number + 1) for number in range(500_000)]


def test_runs_and_tasks_are_filtered_and_paged(client, page):
    tasks = {"copy": {"for_each": "${items}", "command": 'test "$item" != 77'}}
    wide = client.run({"name": "wide", "params": {"items": list(range(120))}, "tasks": tasks})
    client.run_many({"name": "many", "tasks": {"only": {"command": "true"}}}, [{}] * 55)
    page.get_by_label("Workflow", exact=True).fill("many")
    press(page, "Filter")
    expect(page.locator("tbody tr")).to_have_count(50)
    follow(page, "Older")
    expect(page.locator("tbody tr")).to_have_count(5)
    follow(page, "Failed")
    expect(page.locator("main")).to_contain_text("No run matches")

    wide.wait()
    visit(page, f"/runs/{wide.id}")
    expect(page.locator(".cell.succeeded")).to_have_count(119)
    expect(page.locator(".cell.failed")).to_have_text("copy[77]: failed")
    page.locator(".box .label").click()
    follow(page, "Next")
    expect(page.locator("tbody tr")).to_have_count(20)
    follow(page, "Failed 1")
    expect(page.locator("tbody .name")).to_have_text("copy[77]")
    follow(page, "Timeline")
    expect(page.locator(".lane rect")).to_have_count(120)
    follow(page, "copy × 120")
    expect(page.locator(".lane")).to_have_count(100)


def test_a_run_is_watched_through_a_kill_of_the_leader_that_serves_the_page(
    cluster, client, visitor, tmp_path
):
    before = client.cluster_status()
    sign_in(visitor, before.node(before.leader).console, client.profile().token)
    tasks = {"work": {"command": f"echo before; {AWAIT_GATE}; echo after"}}
    run = client.run({"name": "steady", "params": {"gate": str(tmp_path / "gate")}, "tasks": tasks})
    visit(visitor, f"/runs/{run.id}/task?name=work")
    expect(visitor.get_by_label("Log", exact=True)).to_have_text("before")
    visitor.evaluate("window.wasNotReloaded = true")

    cluster.kill_service(before.leader)
    expect(visitor.locator("#leader")).not_to_have_text(re.compile(f"term {before.term}$"))
    expect_state(visitor, "running")
    (tmp_path / "gate").touch()
    expect_state(visitor, "succeeded")
    expect(visitor.get_by_label("Log", exact=True)).to_have_text("before after")
    assert visitor.evaluate("window.wasNotReloaded")
    follow(visitor, "Timeline")
    expect(visitor.locator(".marks .election").first).to_contain_text("was elected leader")


def test_when_its_node_dies_the_page_says_so_and_leads_to_another_console(cluster, client, page):
    follow(page, "Nodes")
    expect(page.locator("main")).to_contain_text("This is the console of n1")
    expect(page.locator(".health")).to_contain_text("3 of 3 nodes alive")
    cluster.kill_node("n1")
    expect(page.locator("#offline")).to_contain_text("out of date")
    page.locator("#offline").get_by_role("link", name="n2").click()
    expect(page.locator("main")).to_contain_text("This is the console of n2")
    cluster.start()
