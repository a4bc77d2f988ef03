// Sliders only choose among frames that were drawn in Python.
for (const figure of document.querySelectorAll("figure:has(.controls)")) {
  const { frames, texts } = JSON.parse(figure.querySelector("script").textContent);
  const sliders = [...figure.querySelectorAll("input")];
  const show = () => {
    let index = 0;
    sliders.forEach((slider, k) => {
      const text = texts[k][slider.valueAsNumber];
      index = index * texts[k].length + slider.valueAsNumber;
      slider.setAttribute("aria-valuetext", text);
      slider.nextElementSibling.textContent = text;
    });
    const { source, reading, panels } = frames[index];
    figure.querySelectorAll("img").forEach((image, k) => {
      image.src = source;
      image.alt = panels[k];
    });
    figure.querySelector(".reading").textContent = reading;
  };
  figure.addEventListener("input", show);
  // A browser scrolls only as far as the slider. Wait for a drag to end, or it would slip away.
  const reveal = () => figure.scrollIntoView({ block: "nearest" });
  figure.addEventListener("change", reveal);
  figure.addEventListener("focusin", ({ target }) => target.matches("input:focus-visible") && reveal());
  // Browsers restore slider positions on going back.
  addEventListener("pageshow", show);
}
