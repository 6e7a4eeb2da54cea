"""Files that people upload to the double with an issue."""

import re
import uuid

from tests.forges.github_state import State


class Uploads(State):
    def __init__(self, folder):
        super().__init__(folder)
        self.uploads, self.storage_url = {}, None

    def upload(self, content, name=None):
        """What dropping a file on the comment box does, which no API can. Only a file that is no image has a name."""
        key = f"files/{next(self.ids)}/{name}" if name else f"assets/{uuid.uuid4()}"
        self.uploads[key] = content
        return f"{self.url}/user-attachments/{key}"

    def rendered(self, body):
        """An image's address is replaced by a signed one (anthropics/claude-code-action, image-downloader.ts)."""
        images = re.findall(rf'(?:!\[[^]]*]\(|src="){re.escape(self.url)}/user-attachments/assets/([\w-]+)', body)
        return "".join(f'<img src="{self.url}/signed/1/2-{image}.png?jwt=made-up&amp;v=1">' for image in images)

    def download(self, token, target):
        """github/docs, attaching-files.md: in a private repository, only those with access can see an upload.

        A fine-grained token does not count (josegonzalez/python-github-backup, issue 477), and the answer is a
        redirect to a storage host.
        """
        if signed := re.fullmatch(r"/signed/1/2-([\w-]+)\.png", target.path):
            is_valid = target.query == "jwt=made-up&v=1" and token is None
            return (200, {}, self.uploads[f"assets/{signed[1]}"]) if is_valid else (404, {}, b"")
        key = target.path.removeprefix("/user-attachments/")
        if key not in self.uploads or token is None or token.scopes is None:
            return 404, {}, b"Not Found"
        return 302, {"Location": f"{self.storage_url}/{key}"}, b""
