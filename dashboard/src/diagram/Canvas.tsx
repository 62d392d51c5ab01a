import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { IconButton } from "../ui/Button.tsx";

const MARGIN_PX = 36;
const [MIN_ZOOM, MIN_FITTED_ZOOM, MAX_ZOOM] = [0.2, 0.7, 2];
const ZOOM_STEP = 1.25;

/** Shows something of a known size, fitted to the width until the reader zooms. A mouse drags it. */
export function Canvas({ width, height, children }: { width: number; height: number; children: ReactNode }) {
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

  return (
    <div className="canvas">
      <section
        ref={scroller}
        aria-label="Diagram"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
        tabIndex={0}
        style={{ padding: MARGIN_PX }}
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
        <IconButton icon="fit" label="Fit to the width" onClick={() => choose(undefined)} />
      </div>
    </div>
  );
}
