import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import type { Box } from "../../../src/diagram/browser.ts";
import { IconButton } from "../ui/Button.tsx";

const MARGIN_PX = 28;
const [MIN_ZOOM, MIN_FITTED_ZOOM, MAX_ZOOM] = [0.2, 0.7, 2];
const ZOOM_STEP = 1.25;

interface Props {
  width: number;
  height: number;
  /** Kept in view until the reader moves the picture. */
  reveal?: Box;
  children: ReactNode;
}

/** Shows something of a known size, fitted to the width until the reader zooms. A mouse drags it. */
export function Canvas({ width, height, reveal, children }: Props) {
  const scroller = useRef<HTMLElement>(null);
  const [room, setRoom] = useState(Infinity);
  const [chosen, choose] = useState<number>();
  const zoom = chosen ?? Math.min(1, Math.max(MIN_FITTED_ZOOM, room / width));

  useLayoutEffect(() => {
    const element = scroller.current as HTMLElement;
    const observer = new ResizeObserver(() => setRoom(element.clientWidth - 2 * MARGIN_PX));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const moved = useRef(false);
  const takeOver = () => {
    moved.current = true;
  };
  useLayoutEffect(() => {
    const element = scroller.current as HTMLElement;
    if (moved.current) return;
    if (!reveal) {
      element.scrollLeft = (element.scrollWidth - element.clientWidth) / 2;
      return;
    }
    const [x, y] = [MARGIN_PX + zoom * (reveal.x + reveal.width / 2), MARGIN_PX + zoom * reveal.y];
    const hidden = y < element.scrollTop || y > element.scrollTop + element.clientHeight - 2 * MARGIN_PX;
    element.scrollTo(x - element.clientWidth / 2, hidden ? y - element.clientHeight / 2 : element.scrollTop);
  }, [reveal, zoom]);

  return (
    <div className="canvas">
      <section
        ref={scroller}
        aria-label="Diagram"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
        tabIndex={0}
        style={{ padding: MARGIN_PX }}
        onWheel={takeOver}
        onPointerDown={takeOver}
        onPointerMove={({ buttons, pointerType, movementX, movementY, currentTarget }) =>
          pointerType === "mouse" && buttons === 1 && currentTarget.scrollBy(-movementX, -movementY)
        }
      >
        <div className="canvas-sheet" style={{ width, height, zoom }}>
          {children}
        </div>
      </section>
      <div className="canvas-tools">
        <IconButton
          icon="plus"
          label="Zoom in"
          onClick={() => choose(Math.min(MAX_ZOOM, zoom * ZOOM_STEP))}
        />
        <IconButton
          icon="minus"
          label="Zoom out"
          onClick={() => choose(Math.max(MIN_ZOOM, zoom / ZOOM_STEP))}
        />
        <IconButton icon="fit" label="Fit to the width" onClick={() => choose(Math.min(1, room / width))} />
      </div>
    </div>
  );
}
