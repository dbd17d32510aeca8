// Shows the server's status: the totals, the background job, and the training dialog.
import { getJson, postJson } from "./api.js";
import { createElement, formatCount, getElement } from "./dom.js";
import { showNotice } from "./notices.js";

const formatRate = (percent) => `${percent.toFixed(1)}%`;

function describeTraining({ training, job, model }) {
  const createParagraph = (text, className = "") => createElement("p", { class: className }, text);
  const parts = [];
  if (training.is_running) {
    parts.push(
      createElement("progress", job?.fraction >= 0 ? { value: job.fraction } : {}),
      createParagraph(job?.text ?? "Starting…"),
    );
  } else if (training.error) {
    parts.push(createParagraph(training.error, "error"));
  } else if (training.cer_after !== undefined) {
    parts.push(
      createParagraph(`${formatRate(training.cer_before)} → ${formatRate(training.cer_after)}`, "rates"),
      createParagraph(
        `Character error rate before and after, on ${formatCount(training.held_out_count, "held-out line")}. ` +
          `It learnt from ${formatCount(training.training_count, "line")}. ` +
          (training.is_adopted
            ? "The new model is in use."
            : "The new model is worse, so the previous one stays in use."),
      ),
    );
  }
  if (model && !training.is_running)
    parts.push(
      createElement("p", {}, "The model: ", createElement("a", { href: "api/model" }, createElement("bdi", {}, model))),
    );
  return parts;
}

export class StatusView {
  #status = null;
  #trainingKey = "";

  constructor() {
    getElement("toggle-training").addEventListener("click", async () => {
      try {
        if (this.#status?.training.is_running) await postJson("training/cancellation");
        else await postJson("training", { time_limit: Number(getElement("time-limit").value) });
        await this.refresh();
      } catch (error) {
        getElement("training-result").replaceChildren(createElement("p", { class: "error" }, error.message));
      }
    });
  }

  async refresh() {
    const wasTraining = this.#status?.training.is_running;
    const status = (this.#status = await getJson("status"));
    const { totals, job, training } = status;
    getElement("totals").textContent =
      `${totals.checked_count.toLocaleString("en")} of ${formatCount(totals.line_count, "line")} checked`;
    getElement("job").hidden = !job;
    getElement("job-text").textContent = job?.text ?? "";
    if (job?.fraction >= 0) getElement("job-progress").value = job.fraction;
    else getElement("job-progress").removeAttribute("value");
    getElement("toggle-training").textContent = training.is_running ? "Stop training" : "Start training";

    const trainingKey = JSON.stringify([training, training.is_running && job, status.model]);
    if (trainingKey !== this.#trainingKey) getElement("training-result").replaceChildren(...describeTraining(status));
    this.#trainingKey = trainingKey;
    if (wasTraining && !training.is_running && !getElement("training-dialog").open) {
      const action = { label: "Details", run: () => getElement("training-dialog").showModal() };
      showNotice(
        training.error ??
          `Training has finished. Character errors: ${formatRate(training.cer_before)} before, ${formatRate(training.cer_after)} after.`,
        { action },
      );
    }
  }
}
