// What has been typed and not sent. It is kept in this browser, apart for each repository and operator.

const prefix = `${document.body.dataset.drafts}/`;

export const readDraft = (name) => JSON.parse(localStorage.getItem(prefix + name));
export const saveDraft = (name, value) => localStorage.setItem(prefix + name, JSON.stringify(value));
export const dropDraft = (name) => localStorage.removeItem(prefix + name);
export const isDraft = (key, name) => key === prefix + name;

/** A session of `serve --all` ends in every repository at once, so `folder` may be wider than this page's. */
export function dropAllDrafts(folder) {
  for (const key of Object.keys(localStorage)) if (key.startsWith(`${folder}/`)) localStorage.removeItem(key);
}

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
