<View>
  <Header value="$status" style="font-size: 14px; font-weight: normal; line-height: 1.4; margin: 0"/>
  <View style="display: flex; justify-content: space-between; align-items: center">
    <Labels name="label" toName="video" allowEmpty="false">
      <Label value="object" background="#E69F00"/>
    </Labels>
    <Choices name="review" toName="video" showInline="true">
      <Choice value="Done"/>
      <Choice value="Re-run with my fixes"/>
    </Choices>
  </View>
  <Video name="video" value="$video" frameRate="$fps" height="500"/>
  <VideoRectangle name="box" toName="video"/>
</View>
