<View>
  <Style>.popcat-guide * { font-size: 13px; line-height: 1.35; margin: 0 }</Style>
  <Header value="$status" style="font-size: 14px; font-weight: normal; line-height: 1.4; margin: 0"/>
  <Markdown value="$popcat_guide" className="popcat-guide"/>
  <View style="display: flex; justify-content: space-between; align-items: center">
    <Labels name="label" toName="video" allowEmpty="false">
      <Label value="object" background="#E69F00"/>
    </Labels>
    <Choices name="review" toName="video" showInline="true">
      <Choice value="Done"/>
      <Choice value="Re-run with my fixes"/>
    </Choices>
  </View>
  <Video name="video" value="$video" frameRate="$fps" height="400"/>
  <VideoRectangle name="box" toName="video"/>
  <TextArea name="popcat_track" toName="video" perRegion="true" displayMode="region-list"
            rows="1" maxSubmissions="1" editable="true" placeholder="new track"/>
</View>
