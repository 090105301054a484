// The ways in which a model is stored.
#pragma once

#include <cstdint>

namespace graphrw {

enum class Format : uint8_t {
  kBinaryGraph,  // A GraphDef: .pb
  kTextGraph,    // A GraphDef in protobuf's text format: .pbtxt
  kTextForm,     // graphrw's own text: .grw
  kSavedModel,   // A folder.
  kCheckpoint,   // A .meta file and the files beside it. It is read, but never written.
  kOnnx,         // .onnx. It is written, but never read.
};

}  // namespace graphrw
