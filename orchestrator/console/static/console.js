// Every signed-in page. The server renders it all; this only sends actions and keeps it fresh.

import "./actions.js";
import "./keys.js";
import "./live.js";
