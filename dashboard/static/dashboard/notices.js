// The browser's own notifications, for checkpoints and finished runs while the page is out of sight.
const bell = document.getElementById("bell");
bell.hidden = !document.getElementById("live") || window.Notification?.permission !== "default";
bell.addEventListener("click", async () => {
  await Notification.requestPermission();
  bell.hidden = Notification.permission !== "default";
});

// In doubt it counts as open: a notice too many is better than a question missed.
async function isAnswered(checkpoint) {
  try {
    const response = await fetch(`/api/v1/checkpoints/${checkpoint}/`);
    return Boolean((await response.json()).answer);
  } catch {
    return false;
  }
}

document.addEventListener("dera:event", async ({ detail: event }) => {
  const ended = event.kind === "session" && ["done", "incomplete"].includes(event.status);
  const wanted = ended || ["checkpoint", "disk_low"].includes(event.kind);
  if (!wanted || window.Notification?.permission !== "granted" || document.hasFocus()) return;
  if (event.kind === "checkpoint" && (await isAnswered(event.context.checkpoint))) return;
  // Open tabs share the tag, so they show one between them.
  const notice = new Notification("Dera", { body: event.message, tag: `dera-${event.id}` });
  notice.onclick = () => {
    window.focus();
    location.assign(event.kind === "checkpoint" ? "/inbox/" : "/");
  };
});
