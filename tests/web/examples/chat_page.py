"""A chat page in Chromium, and what a person does on it."""

from playwright.async_api import expect


class ChatPage:
    """The parts of a page, found as a screen reader finds them."""

    def __init__(self, page):
        self.page = page
        self.rows = page.get_by_role("listitem")
        self.status = page.get_by_role("status")
        self.alert = page.get_by_role("alert")
        self.card = page.get_by_role("group")
        self.box = page.get_by_label("Message")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    async def send(self, text):
        await self.box.fill(text)
        await self.box.press("Enter")

    async def sign_in(self, token):
        await self.page.get_by_label("Token").fill(token)
        await self.button("Sign in").click()

    async def shows(self, rows, status):
        """Wait until the page has just these rows, and this status."""
        await expect(self.rows).to_have_text(rows)
        await expect(self.status).to_have_text(status)
        await expect(self.rows).to_have_text(rows)
