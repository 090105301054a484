// Runs one of graphrw's commands within Python's process.

#include <nanobind/nanobind.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "cli/terminal.h"

namespace graphrw::cli {
namespace {

namespace nb = nanobind;

// Python handles a signal only while it holds the GIL, which other threads need too.
constexpr std::chrono::milliseconds kTimeBetweenLooksForSignals(50);

struct Transcript {
  ExitStatus status = kDone;
  std::string json;
  std::string text;
  std::string messages;
};

Transcript Run(const std::vector<const char*>& arguments) {
  Transcript transcript;
  const Recording recording(transcript.json, transcript.messages);
  const ProgressWatcher stops_on_signal(
      [last = std::chrono::steady_clock::now(), goes_on = true](absl::string_view /*activity*/,
                                                                double /*share*/) mutable {
        const auto now = std::chrono::steady_clock::now();
        if (!goes_on || now - last < kTimeBetweenLooksForSignals) return goes_on;
        last = now;
        const nb::gil_scoped_acquire gil;
        return goes_on = PyErr_CheckSignals() == 0;
      });
  auto parsed = ParseCommandLine(static_cast<int>(arguments.size()), arguments.data());
  if (auto* invocation = std::get_if<Invocation>(&parsed)) {
    invocation->arguments.text = &transcript.text;
    transcript.status = Commands(std::move(invocation->arguments)).Execute(invocation->command);
  } else {
    transcript.status = std::get<ExitStatus>(parsed);
  }
  return transcript;
}

nb::tuple Execute(const std::vector<nb::bytes>& words) {
  std::vector<const char*> arguments = {"graphrw"};
  for (const nb::bytes& word : words) arguments.push_back(word.c_str());
  const Transcript transcript = [&] {
    const nb::gil_scoped_release released;
    return Run(arguments);
  }();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  auto as_bytes = [](const std::string& text) { return nb::bytes(text.data(), text.size()); };
  return nb::make_tuple(static_cast<int>(transcript.status), as_bytes(transcript.json),
                        as_bytes(transcript.text), as_bytes(transcript.messages));
}

}  // namespace
}  // namespace graphrw::cli

NB_MODULE(_native, module) {
  module.def("execute", &graphrw::cli::Execute);
  module.attr("version") = std::string(graphrw::Version()).c_str();
}
