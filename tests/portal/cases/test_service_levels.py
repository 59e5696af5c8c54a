from datetime import timedelta

from apps.cases import actions, reminders, service_levels
from apps.cases.statistics import DashboardStatistics
from apps.core.mail import outbox
from tests.portal import world
from tests.portal.cases.desk import colleague, fresh, queries_in
from tests.portal.visitors import Visitor, staff_member

HOUR = timedelta(hours=1)


def test_an_administrator_sets_the_targets_that_new_cases_and_the_public_get(desk):
    before, admin = desk.open(), staff_member("administrator")
    form, other_tab = admin.get("dashboard/service-levels"), admin.get("dashboard/service-levels")
    for wrong in ("0", "1.5", "soon", "337"):
        assert len(form.press("Save", **{"other-first_response_hours": wrong}).errors) == 1
    assert set(service_levels.get_targets().values()) == {(72, 336)}
    form.press("Save", **{"other-first_response_hours": " 7 "})
    other_tab.press("Save", **{"other-resolution_hours": "31"})
    assert (service_levels.get_targets()["other"], service_levels.get_targets()["impersonation"]) == (
        (7, 31),
        (72, 336),
    )
    after = desk.open()
    assert [(case.due_at - case.created_at) / HOUR for case in (fresh(before), after)] == [72, 7]
    assert "7 hours" in Visitor().get("/bot").text
    lead = staff_member()
    assert "Something else 7 31" in lead.get(form.path).text
    assert lead.post(form.path).status == 403


def test_only_an_answer_counts_as_the_first_response(desk):
    case, ann = desk.open(), colleague("ann")
    actions.add_private_note(ann, case, "Later.")
    actions.change_status(ann, case, "triaging", "")
    assert fresh(case).due_at == case.created_at + 72 * HOUR
    actions.reply_to_case(ann, case, "Looking.")
    assert (fresh(case).respond_by, fresh(case).due_at) == (None, case.created_at + 336 * HOUR)


def test_each_deadline_brings_each_reminder_once(clock, desk, mailbox):
    ann, _, _ = colleague("ann"), colleague("bob"), colleague("lead", "lead")
    hers, nobodys, closed = desk.open(assignee=ann.user), desk.open(), desk.open()
    actions.change_status(ann, closed, "resolved", "")

    def reminded(hours):
        clock.now += hours * HOUR
        mailbox.messages.clear()
        world.run_concurrently(2, lambda _: reminders.send_due_reminders())
        world.run_job(outbox.deliver)
        mails = [mail for mail in mailbox.messages if mail["Subject"].startswith("Reminder")]
        return sorted(
            f"{mail['To'].partition('@')[0]}{mail['Subject'].removeprefix('Reminder')}" for mail in mails
        )

    assert reminded(47) == []
    assert reminded(2) == ["ann: 2 cases due soon", "bob: 1 case due soon", "lead: 1 case due soon"]
    assert reminded(1) == []
    actions.change_status(ann, nobodys, "resolved", "")
    assert reminded(23) == ["ann: 1 case overdue", "lead: 1 case overdue"]
    assert f"/staff/cases/{hers.uuid}" in mailbox.to(ann.user.email)[-1].get_content()
    assert reminded(24) == []
    actions.reply_to_case(ann, hers, "Sorry.")
    assert reminded(220) == ["ann: 1 case due soon"]
    assert "resolution due" in mailbox.to(ann.user.email)[-1].get_content()


def test_the_dashboard_counts_volume_backlog_and_times(clock, desk):
    ann, me = colleague("ann"), staff_member("auditor")
    assert "Median first response None yet" in me.get("dashboard").text
    quick, middling, slow = desk.open(assignee=ann.user), desk.open(), desk.open(type="impersonation")
    desk.open()
    few = queries_in(lambda: me.get("dashboard"))
    for case, hours in ((quick, 2), (middling, 3), (slow, 75)):
        clock.now += hours * HOUR
        actions.reply_to_case(ann, case, "Looking.")
    actions.change_status(ann, quick, "resolved", "")
    actions.appeal_case(desk.reporter, quick, "No.")
    actions.change_status(ann, quick, "resolved", "")
    figures = DashboardStatistics(ann, 7)
    assert sum(column.values[0] for column in figures.volume.columns) == figures.all.opened == 4
    assert (figures.all.resolution.total, figures.all.resolution.median) == (1, 72 * HOUR)
    response = figures.all.response
    assert (response.median, response.ninetieth_percentile, response.percent_in_time) == (
        5 * HOUR,
        72 * HOUR,
        66,
    )
    me = staff_member("auditor")
    page = me.get("dashboard")
    assert page.all(".figures > div")[:4] == ["Open 3", "Overdue 1", "Over a day old 3", "Over a week old 0"]
    assert "Impersonation 1 0 1 0 3 days · 0% on target None yet" in page.all("tr")
    assert queries_in(lambda: me.get("dashboard")) == few
    clock.now += 8 * 24 * HOUR
    assert (DashboardStatistics(ann, 7).all.opened, DashboardStatistics(ann, 30).all.opened) == (0, 4)
