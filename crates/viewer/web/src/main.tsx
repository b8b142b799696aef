import { render } from "preact";
import { App } from "./app";
import "./style/base.css";
import "./style/frame.css";
import "./style/tables.css";
import "./style/charts.css";
import "./style/findings.css";
import "./style/heap.css";

const root = document.getElementById("app");
if (root) render(<App />, root);
