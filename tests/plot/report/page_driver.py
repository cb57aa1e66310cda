"""Operate a page as a user does: with a mouse on a laptop, and with a finger on a phone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from drkit.plot.colors import PALETTE


@dataclass
class Page:
    driver: Any
    is_phone: bool
    download_directory: Path

    def load_file(self, path):
        self.driver.get(path.as_uri())
        self.wait_until_painted()
        return self

    def run_script(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait_until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 60, 0.05).until(lambda _: condition())

    def wait_until_painted(self):
        self.wait_until(lambda: self.find_elements("#embeddings[aria-busy=false]"))

    def wait_for_count(self, text):
        self.wait_until(lambda: self.get_texts("#count") == [text])
        self.wait_until_painted()

    def find_elements(self, selector):
        return self.driver.find_elements("css selector", selector)

    def get_properties(self, selector, name):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])"
        return self.run_script(script, selector, name)

    def get_texts(self, selector):
        return [" ".join(text.split()) for text in self.get_properties(selector, "textContent")]

    def get_selected_ids(self):
        return self.get_properties("#selected-ids", "value")[0]

    def run_and_repaint(self, script, *arguments):
        """Run a script, and wait for the embeddings in the same call, which saves round trips."""
        waiting = """
            const section = document.getElementById("embeddings"), done = [...arguments].at(-1);
            const poll = () => (section.ariaBusy === "false" ? done() : setTimeout(poll));
            poll();"""
        self.driver.execute_async_script(f"{script};{waiting}", *arguments)

    def click_element(self, selector, index=0):
        """Click an element, and fail if it is hidden or another one covers it."""
        script = """
            const element = document.querySelectorAll(arguments[0])[arguments[1]];
            const isReachable = () => {
                const {x, y, width, height} = element.getBoundingClientRect();
                return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
            };
            // After scrollIntoView, headless Firefox reverts the next scroll by a script.
            const getTop = target => target.getBoundingClientRect().top;
            const pane = element.closest("#sidebar, #legend");
            pane?.scrollBy(0, getTop(element) - getTop(pane) - pane.clientHeight / 2);
            if (!isReachable()) scrollBy(0, getTop(element) - 0.4 * innerHeight);
            if (!isReachable()) throw new Error(`${arguments[0]} cannot be clicked`);
            element.click()"""
        self.run_and_repaint(script, selector, index)

    def select_coloring(self, name):
        script = """
            const select = document.getElementById("coloring");
            [...select.options].find(option => option.text === arguments[0]).selected = true;
            select.dispatchEvent(new Event("change"))"""
        self.run_and_repaint(script, name)

    def paste_query(self, text):
        script = """
            const input = document.getElementById("find");
            input.value = arguments[0];
            input.dispatchEvent(new Event("input"))"""
        self.run_and_repaint(script, text)

    def download_file(self, selector, name):
        """Click a button, and return the content of the file that it saves."""
        self.click_element(selector)
        path = self.download_directory / name
        self.wait_until(lambda: path.exists() and path.stat().st_size)
        self.wait_until(lambda: not list(path.parent.glob("*.part")))
        content = path.read_bytes()
        path.unlink()
        return content

    def find_pixels(self, index, color):
        """Return the (x, y) of the pixels of an embedding that are near this color."""
        script = """
            const [index, rgb] = arguments, canvas = document.querySelectorAll("canvas")[index];
            const {width, height} = canvas, offsets = [];
            const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
            const isNear = (i, c) => Math.abs(pixels[4 * i + c] - rgb[c]) < 45;
            for (let i = 0; i < width * height; i++)
                if (isNear(i, 0) && isNear(i, 1) && isNear(i, 2)) offsets.push(i);
            return [width, offsets.join(" ")];"""
        width, text = self.run_script(script, index, [255 * part for part in to_rgb(color)])
        return np.column_stack(np.divmod(np.array(text.split(), int), width))[:, ::-1]

    def find_colors(self, index=0):
        return [color for color in PALETTE[:3] if len(self.find_pixels(index, color))]

    def move_pointer(self, index, pixels, *, presses=True, key=None):
        """Move along pixels of an embedding. With one pixel, a press is a click or a tap."""
        from selenium.webdriver import ActionChains
        from selenium.webdriver.common.actions.pointer_input import PointerInput

        script = """
            const frame = document.querySelectorAll(".embedding")[arguments[0]];
            const controls = document.getElementById("controls");
            scrollBy(0, frame.getBoundingClientRect().top - controls.offsetHeight - 10);
            const {left, top} = frame.getBoundingClientRect();
            // Touches are routed by the last frame that was rendered.
            requestAnimationFrame(() => requestAnimationFrame(() => arguments[1]([left, top])));"""
        origin = self.driver.execute_async_script(script, index)
        points = np.add(pixels, origin).round().astype(int).tolist()
        devices = [PointerInput("touch", "finger")] if self.is_phone else None
        actions = ActionChains(self.driver, duration=0, devices=devices)
        pointer = actions.w3c_actions.pointer_action
        if key:
            ActionChains(self.driver).key_down(key).perform()
        pointer.move_to_location(*points[0])
        if presses:
            pointer.pointer_down()
            for point in points[1:]:
                pointer.move_to_location(*point)
            pointer.pointer_up()
        actions.perform()
        if key:
            ActionChains(self.driver).key_up(key).perform()

    def draw_around(self, index, pixels, tool="lasso", key=None):
        """Choose a tool, and drag it around these pixels."""
        if self.is_phone or tool != "lasso":
            self.click_element(f"[data-tool={tool}]", index)
        (left, top), (right, bottom) = pixels.min(axis=0) - 3, pixels.max(axis=0) + 3
        corners = [(left, bottom), (left, top), (right, top), (right, bottom)]
        self.move_pointer(index, corners if tool == "lasso" else corners[::2], key=key)
