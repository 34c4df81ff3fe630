// The forms of the page "Take part". Whatever a team or the server wrote is shown as text, never as markup.

async function ask(address, request) {
  let response;
  try {
    response = await fetch(address, request);
  } catch {
    throw new Error("The server did not answer, or the file changed after you chose it. Choose it and try again.");
  }
  const answer = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function post(address, fields) {
  const body = JSON.stringify(Object.fromEntries(fields));
  return ask(address, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// Kept for this tab alone, since a classroom's computers are shared.
function useToken(token) {
  sessionStorage.setItem("token", token);
  for (const input of document.querySelectorAll("input[name=token]")) input.value = token;
}

function onSubmit(id, act) {
  const form = document.getElementById(id);
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [button, message] = [form.querySelector("button"), form.querySelector(".message")];
    const say = (tone, ...parts) => {
      message.className = `message ${tone}`;
      message.replaceChildren(...parts);
      message.hidden = false;
    };
    button.disabled = true;
    say("muted", "Working…");
    try {
      say("good", ...(await act(new FormData(form))));
    } catch (error) {
      say("bad", error.message);
    }
    button.disabled = false;
  });
}

onSubmit("register", async (fields) => {
  const { team, token } = await post("/v1/teams", fields);
  useToken(token);
  const advice = " is registered. Copy its token now, as it will not be shown again: ";
  return [element("bdi", team), advice, element("code", token, { id: "token" })];
});

onSubmit("submit", async (fields) => {
  const [file, token] = [fields.get("file"), fields.get("token").trim()];
  const headers = { Authorization: `Bearer ${encodeURIComponent(token)}` };
  const query = new URLSearchParams({ name: file.name, size: file.size });
  await ask(`/v1/turn?${query}`, { headers });
  useToken(token);
  const receipt = await ask(`/v1/submissions?${query}`, { method: "POST", headers, body: file });
  return [
    `Quiz RMSE ${receipt.quiz.toFixed(receipt.decimals)}, an improvement of ${(100 * receipt.improvement).toFixed(2)}%. `,
    receipt.opens_last_call ? "That opens the last call! " : "",
    receipt.clipped ? `Predictions clipped to the scale: ${receipt.clipped}. ` : "",
    element("bdi", receipt.team),
    ` is number ${receipt.rank} on the `,
    element("a", "leaderboard", { href: "/" }),
    ".",
  ];
});

onSubmit("merge", async (fields) => {
  const { team } = await post("/v1/merges", fields);
  return ["You are now one team: ", element("bdi", team)];
});

useToken(sessionStorage.getItem("token") ?? "");
