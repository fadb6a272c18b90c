<View>
  <Header value="$status" size="5"/>
  <Labels name="label" toName="video" allowEmpty="false">
    <Label value="object"/>
  </Labels>
  <Video name="video" value="$video" frameRate="$fps" height="450"/>
  <VideoRectangle name="box" toName="video"/>
  <Choices name="review" toName="video" showInline="true">
    <Choice value="Done"/>
    <Choice value="Re-run with my fixes"/>
  </Choices>
</View>
