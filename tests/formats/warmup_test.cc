#include "formats/saved_model/warmup.h"

#include <string>

#include "formats/checkpoint/checksum.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

// The bytes are spelled out here, from TensorFlow Serving's prediction_log.proto.
std::string Field(int number, const std::string& value) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(value.size())} + value;
}
std::string Spec(const std::string& signature) { return Field(1, Field(3, signature)); }
std::string Input(const std::string& key, char length) {
  return Field(2, Field(1, key) + Field(2, Field(2, Field(2, {8, length}))));
}

std::string Record(int kind, const std::string& request) {
  const std::string log = Field(kind, Field(1, request));
  std::string record;
  for (const std::string& part : {static_cast<char>(log.size()) + std::string(7, '\0'), log}) {
    Checksum checksum;
    checksum.Add(part);
    const uint32_t masked = checksum.Masked();
    record += part + std::string(reinterpret_cast<const char*>(&masked), sizeof(masked));
  }
  return record;
}
std::string Predict(const std::string& request) { return Record(6, request); }

const Signature kMain = {"serving_default", {{"x", "x"}, {"k", "k"}}, {{"y", "y"}, {"z", "z"}}};
const Signature kOther = {"other", {{"inputs", "e"}}, {{"scores", "s"}}};

TEST(Warmup, StaysAsItIsWhileTheSignaturesDo) {
  const std::string file =
      Predict(Input("x", 2) + Input("k", 1)) + Record(2, Spec("other")) + "not a record";
  const Warmup warmup = AdaptWarmup(file, {kMain, kOther}, {kMain, kOther});
  EXPECT_EQ(warmup.file, file);
  EXPECT_EQ(warmup.dropped, 0);
}

TEST(Warmup, LosesEachKindOfRequestForASignatureThatIsGone) {
  const std::string kept = Predict(Spec("serving_default") + Input("x", 2));
  const std::string file = Predict(Spec("other")) + Record(2, Spec("other")) + kept +
                           Record(3, Spec("other")) + Record(4, Field(1, Spec("other")));
  const Warmup warmup = AdaptWarmup(file, {kMain, kOther}, {kMain});
  EXPECT_EQ(warmup.file, kept);
  EXPECT_EQ(warmup.dropped, 4);
}

TEST(Warmup, ARequestLosesTheInputsAndOutputsThatAreGone) {
  const Signature smaller = {"serving_default", {{"x", "x"}}, {{"y", "y"}}};
  const std::string request = Input("x", 2) + Input("k", 1) + Field(3, "y") + Field(3, "z");
  EXPECT_EQ(AdaptWarmup(Predict(request), {kMain}, {smaller}).file,
            Predict(Input("x", 2) + Field(3, "y")));
}

TEST(Warmup, ARequestMustFitANewShapeAndFeedEveryInput) {
  Signature narrower = kMain;
  narrower.inputs[0].shape = Shape::Of({2});
  const std::string file = Predict(Input("x", 2)) + Predict(Input("x", 3));
  EXPECT_EQ(AdaptWarmup(file, {kMain}, {narrower}).file, Predict(Input("x", 2)));
  Signature cut = kMain;
  cut.inputs.push_back({"middle", "middle"});
  EXPECT_EQ(AdaptWarmup(file, {kMain}, {cut}).dropped, 2);
}

}  // namespace
}  // namespace graphrw
