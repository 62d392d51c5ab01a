import { createRoot } from "react-dom/client";
import { App } from "./shell/App.tsx";
import { applyTheme } from "./shell/theme.ts";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/content.css";
import "./styles/run.css";
import "./styles/diagram.css";
import "./styles/phone.css";

applyTheme();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
