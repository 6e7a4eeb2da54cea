// The search form. The page's policy lets no form submit by itself.

const form = document.getElementById("search");

function search(event) {
  event.preventDefault();
  const address = new URL(form.dataset.address, location.href);
  for (const [name, value] of new FormData(form)) if (value) address.searchParams.set(name, value);
  location.assign(address);
}

form?.addEventListener("submit", search);
