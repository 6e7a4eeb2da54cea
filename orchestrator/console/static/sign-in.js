// A link carries its code after the #, where no server or proxy logs it.

import { onSubmit, post } from "./requests.js";

const form = document.getElementById("sign-in");
const isOwnPage = location.pathname.endsWith("/sign-in");

onSubmit(form, async ({ token }) => {
  await post(form.dataset.post, { token: token.value });
  if (isOwnPage) location.replace(form.dataset.home);
  else location.reload();
});

function followLink() {
  if (!isOwnPage || !location.hash) return;
  form.elements.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.requestSubmit();
}

addEventListener("hashchange", followLink);
followLink();
