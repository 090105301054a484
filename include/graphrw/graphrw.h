// graphrw rewrites TensorFlow graphs. This header brings in its whole API:
//
//   absl::StatusOr<graphrw::Model> model = graphrw::Model::Load("model.pb");
//   absl::StatusOr<graphrw::Rules> rules = graphrw::Rules::Load({.target = "tensorflow"});
//   absl::StatusOr<graphrw::Report> report = graphrw::Optimize(*model, *rules);
//   absl::StatusOr<int64_t> bytes = model->Save("small.pb");
//
// Bad input gives a status whose message names the file, the node and the cause; it never aborts.
// One thread at a time may use a Model. Any number may share a Rules, each with its own Model.
#pragma once

#include "absl/strings/string_view.h"
#include "graphrw/inspect.h"
#include "graphrw/io/files.h"
#include "graphrw/ir/text_form.h"
#include "graphrw/model.h"
#include "graphrw/optimize.h"
#include "graphrw/progress.h"
#include "graphrw/rules.h"
#include "graphrw/verify.h"

namespace graphrw {

// "major.minor.patch".
absl::string_view Version();

}  // namespace graphrw
