// Every signed-in page. The server renders it all; these only send actions, keep drafts and keep it fresh.

import "./actions.js";
import "./approvals.js";
import "./comments.js";
import "./keys.js";
import "./live.js";
import "./search.js";
