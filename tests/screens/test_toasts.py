from textual.widgets._toast import Toast

from tests.cluster import eventually


async def test_a_message_that_expires_while_its_toast_is_made_does_not_freeze_the_console(demo, monkeypatch):
    make, made = Toast.__init__, []

    def make_late(toast, notification):
        notification.raised_at -= 60
        make(toast, notification)
        made.append(toast)

    monkeypatch.setattr(Toast, "__init__", make_late)
    async with demo("unhealthy") as user:
        await user.press("r")
        await eventually(lambda: made and not user.app.screen.query(Toast), what="the toast to come and go")
        await user.press("2")
        await user.sees("devices-unhealthy")
