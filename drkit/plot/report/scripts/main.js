// The entry point. Each module attaches its own event handlers.
import "csv_export";
import "explanation";
import "gestures";
import { colorByColumn } from "legend";
import { labelColumn } from "payload";
import "png_export";
import "selection";

colorByColumn(labelColumn);
