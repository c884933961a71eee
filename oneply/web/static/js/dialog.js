// A modal form that stays open, with the error message, if its submission fails.

export class FormDialog {
  #dialog;
  #alert;

  constructor(dialog, onSubmit) {
    this.#dialog = dialog;
    this.#alert = dialog.querySelector(".alert");
    this.form = dialog.querySelector("form");
    dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.runAction(onSubmit);
    });
  }

  open() {
    this.#alert.hidden = true;
    this.#dialog.showModal();
  }

  async runAction(action) {
    try {
      await action();
      this.#dialog.close();
    } catch (error) {
      if (error.name === "AbortError") return;
      Object.assign(this.#alert, { textContent: error.message, hidden: false });
    }
  }
}
